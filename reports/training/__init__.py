"""The reports of training."""
