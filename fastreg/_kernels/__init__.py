"""Compiled loops, all of which run without the GIL."""
