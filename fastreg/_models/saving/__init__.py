"""Fitted models to and from the JSON files that docs/format.md describes."""
