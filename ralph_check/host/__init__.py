"""Finding, confining and running hooks as the client does."""
