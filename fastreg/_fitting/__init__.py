"""Chooses the kernel by shape and returns paths of coefficients. Knows nothing of pandas."""
