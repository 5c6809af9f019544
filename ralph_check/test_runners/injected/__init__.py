"""Files that run inside the user's own tools, where ralph-check may not be installed."""
