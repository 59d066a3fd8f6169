"""Input that arrives in chunks or as a Dask collection."""
