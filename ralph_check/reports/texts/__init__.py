"""Reports for a terminal, and as markdown."""
