"""What a fit leaves behind: plain records, their predictions and scores, and their JSON."""
