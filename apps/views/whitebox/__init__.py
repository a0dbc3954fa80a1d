"""Views of what the white-box methods stored. Nothing here reaches a model."""
