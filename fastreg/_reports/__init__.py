"""Summaries and plots of a fit's records."""
