"""Arrays, sparse matrices and the tables of each library, read as columns of numbers or labels."""
