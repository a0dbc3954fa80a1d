"""Figures across the studies of a folder."""
