"""Tests of whether the reasoning is what produced the answer."""
