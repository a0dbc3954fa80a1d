"""Traces, studies, subject models, the memo store, and every method and statistic. Internal."""
