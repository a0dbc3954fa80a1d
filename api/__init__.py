"""anchorlab."""
