"""One module for each command, with `add_arguments` and `run`. Each imports what it needs only when it runs."""
