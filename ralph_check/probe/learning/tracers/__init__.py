"""What a hook's interpreter loads first, so that it records the files that the hook looks for."""
