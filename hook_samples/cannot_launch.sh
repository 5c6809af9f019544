#!/bin/sh
# Defect: it is registered without an interpreter or quotes.
exec "$@" "${0%/*}/sound.py"
