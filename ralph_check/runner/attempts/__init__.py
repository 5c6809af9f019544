"""One attempt at a story: what the agent is given, what came of it, and what it counts for."""
