"""One module per command: `register` adds its arguments, and imports stay inside the handler."""
