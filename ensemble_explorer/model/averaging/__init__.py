"""A model averaged over many rows, as a function of the few features that they all share."""
