"""Claude Code. Every rule here was measured on the real client."""
