"""Methods that look inside a local model. Only the modules that run one import torch."""
