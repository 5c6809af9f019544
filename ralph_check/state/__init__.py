"""State files: their dialects, their fields, and the promise that ends a loop."""
