"""What a change itself admits: stubs, tests that are switched off, and checks that are silenced."""
