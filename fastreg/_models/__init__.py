"""The estimators, paths and grouped models that users hold, and their files."""
