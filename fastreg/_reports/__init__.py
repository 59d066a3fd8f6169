"""Summaries, collinearity measures and plots, made from plain results."""
