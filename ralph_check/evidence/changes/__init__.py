"""What a change holds: its code, its tests, and what later work has made of it."""
