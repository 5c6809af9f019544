"""Making the installed libraries importable under the hook, which starts without them to be quick."""

import functools
import sys


@functools.cache
def load_installed_libraries() -> None:
    """Call it before importing anything that needs more than the standard library."""
    if sys.flags.no_site:
        import site

        site.main()
