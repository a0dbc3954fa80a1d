"""The release. The build reads it here too. No cache key may hold it, or upgrading would discard work."""

VERSION = "0.2.0"
