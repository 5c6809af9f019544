"""Our own Stop hook. It uses the standard library alone until it has something to judge."""
