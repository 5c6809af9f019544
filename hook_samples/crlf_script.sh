#!/bin/sh
# Defect: with CRLF line ends it is a syntax error, and that exit 2 blocks.
if [ "$#" -gt 0 ]; then
  exec "$@" "${0%/*}/sound.py"
fi
