"""The test runners: how to get each one's results, how to run chosen tests, and where its tests live."""
