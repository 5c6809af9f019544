#!/bin/bash
# Defect: it passes the payload through echo, which may expand backslashes.
payload=$(cat)
echo "$payload" | "$@" "${0%/*}/sound.py"
