"""Real clients against loopback servers. `apps` holds the test files of the projects that they run in."""
