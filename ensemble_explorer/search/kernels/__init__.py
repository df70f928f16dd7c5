"""The compiled branch and bound. docs/search.md explains the method."""
