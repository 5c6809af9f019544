#!/bin/sh
# Defect: it dies where jq is not installed.
command -v jq >/dev/null || { echo "jq is missing" >&2; exit 127; }
exec "$@" "${0%/*}/sound.py"
