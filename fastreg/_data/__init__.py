"""Any input in; one `Dataset` out, of the design and every per-row argument."""
