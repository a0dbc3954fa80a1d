"""The Thought Anchors authors' files and definitions, faults included, so that their numbers can be had."""
