#!/bin/sh
# Defect: it does nothing.
exit 0
