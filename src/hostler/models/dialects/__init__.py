"""One module for each wire format: how a request is written and its reply read."""
