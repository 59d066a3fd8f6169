"""The methods that minimise a problem, and the cost estimates that choose among them."""
