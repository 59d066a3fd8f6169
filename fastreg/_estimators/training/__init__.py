"""From the arguments of `fit`, in memory or in chunks, to problems that can be solved."""
