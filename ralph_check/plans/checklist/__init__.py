"""Markdown checklists: fix plans, implementation plans, and the task files of spec-kit, Kiro, OpenSpec and ralphex."""

from ralph_check.system.files import MEGABYTE

SIZE_LIMIT = 8 * MEGABYTE
