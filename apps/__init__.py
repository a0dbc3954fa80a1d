"""The command line and the marimo apps. Internal."""
