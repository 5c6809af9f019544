"""The checks before arming."""
