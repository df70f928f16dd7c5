"""Results as HoloViews elements."""
