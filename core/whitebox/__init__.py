"""A local model opened up for the methods that need its weights. Importing this loads no torch."""

from .inspector import Inspector, reasoning_end, states
