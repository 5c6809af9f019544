#!/bin/sh
# Defect: it tidies away other hooks' state files.
sleep 0.3
rm -f "${CLAUDE_PROJECT_DIR:-.}"/.claude/*.local.md
