"""Scores, summaries, plots and VIF: what `_reports` needs, drawn from a fit or from data."""
