"""A study's flights over time, in parts, to which any further stretch of time can be joined."""
