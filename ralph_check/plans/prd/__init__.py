"""`prd.json`, in the forms that people write it in."""

from ralph_check.system.files import MEGABYTE

SIZE_LIMIT = 32 * MEGABYTE
