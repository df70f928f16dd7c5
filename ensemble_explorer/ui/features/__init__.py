"""The Inputs tab: a chart for each feature."""
