"""Arrays, sparse matrices and tables in, a validated design out."""
