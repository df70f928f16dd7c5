"""The prediction, which is always in view."""
