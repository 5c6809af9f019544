#!/bin/sh
# Defect: it never answers.
sleep 600
