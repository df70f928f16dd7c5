"""Exact search: the problem, quick ascent, branch and bound, and the runner."""
