"""Defaults that the library, the command line and the app share. This module imports nothing."""

TEMPERATURE = 0.6
TOP_P = 0.95
MAX_TOKENS = 2048
ROLLOUTS = 20
THRESHOLD = 0.8
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
