"""From a query to the arrays that the kernels search."""
