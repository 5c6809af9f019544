#!/bin/sh
# Defect: it crashes.
echo "cannot go on" >&2
exit 1
