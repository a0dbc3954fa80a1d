"""Subject models that run in this process, through transformers."""
