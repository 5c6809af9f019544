"""The checks that belong to one story."""
