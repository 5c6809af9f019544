"""Playing one shape against hooks, on a throw-away stage."""
