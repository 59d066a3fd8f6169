"""The contenders. Each module here has a function for each task that it enters: see ../README.md."""
