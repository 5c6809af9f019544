"""Files that run inside the user's own Python or Node, where ralph-check may not be installed."""
