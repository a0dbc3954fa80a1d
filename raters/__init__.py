"""Typed autoraters."""
