"""The seven estimators, and the classes that they are built from."""
