"""Terminal, JSON and HTML renderings of the engine's results."""
