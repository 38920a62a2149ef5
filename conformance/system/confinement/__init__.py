"""Start a process that the operating system confines."""
