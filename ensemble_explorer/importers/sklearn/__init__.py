"""scikit-learn: its tree models, and the wrappers around any library's."""
