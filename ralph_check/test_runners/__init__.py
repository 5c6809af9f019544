"""A module for each test runner: how to get its results, how to run chosen tests, and where its tests live."""
