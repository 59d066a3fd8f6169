"""The public classes and functions, and the course of a fit from the user's input to its record."""
