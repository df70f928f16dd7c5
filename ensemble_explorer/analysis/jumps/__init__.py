"""Partial dependence of many rows at once, from the jumps that each split causes."""
