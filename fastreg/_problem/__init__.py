"""What is minimised: the squared error, held as a Gram matrix or as rows, and a frozen penalty."""
