"""The runner's dealings with git. What the agent did not change is never touched."""
