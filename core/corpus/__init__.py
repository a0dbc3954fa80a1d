"""Figures across the studies of a folder."""

from .corpus import Corpus
