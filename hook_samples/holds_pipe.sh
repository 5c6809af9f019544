#!/bin/sh
# Defect: a background child keeps its output open, so the client drops its block.
[ -f "${CLAUDE_PROJECT_DIR:-.}/.claude/ralph-loop.local.md" ] || exit 0
sleep 2 &
exec "$@" "${0%/*}/sound.py"
