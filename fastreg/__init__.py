"""Exact, fast least squares, ridge, lasso and elastic net."""
