"""The Explain tab: the waterfall, the heat map and the similar rows."""
