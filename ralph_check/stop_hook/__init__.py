"""Our own Stop hook. It and all that it imports use the standard library alone."""
