"""Calling an agent once, and reading what it reports. The runner and the reviewer both do."""
