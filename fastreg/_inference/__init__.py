"""Standard errors, tests, intervals and variance inflation factors."""
