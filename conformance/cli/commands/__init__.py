"""One module for each command. Each imports what it runs only when it runs, so that --help is quick."""
