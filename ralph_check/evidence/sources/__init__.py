"""The sources of evidence. Each is a function from a `Case` to findings, and `judge` lists them."""
