"""Subjects behind an OpenAI-compatible completions server."""
