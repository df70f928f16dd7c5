"""What a visitor has set and started, as Param classes without widgets."""
