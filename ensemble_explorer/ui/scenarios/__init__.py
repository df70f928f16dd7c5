"""The Scenarios tab."""
