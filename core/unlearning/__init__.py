"""FUR: erasing one step from the weights, to see whether the answer changes."""
