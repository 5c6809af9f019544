"""The plans of the DPM plugin: a SQLite database, or its committed dump."""

from ralph_check.system.files import MEGABYTE

SIZE_LIMIT = 256 * MEGABYTE
