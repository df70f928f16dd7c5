"""Running a compiled problem to its end: on threads or on Dask, with checkpoints."""
