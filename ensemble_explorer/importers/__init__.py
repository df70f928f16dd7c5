"""Each library's models, put on the segment grid."""
