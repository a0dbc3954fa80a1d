"""The page that starts a run: first the traces, then what resampling them costs, then the resampling."""
