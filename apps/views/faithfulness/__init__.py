"""The faithfulness page."""
