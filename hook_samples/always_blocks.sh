#!/bin/sh
# Defect: it blocks with no loop armed.
echo "keep going" >&2
exit 2
