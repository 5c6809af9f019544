"""`python -m ralph_check` is the `ralph-check` command."""

from ralph_check.cli.main import main

main()
