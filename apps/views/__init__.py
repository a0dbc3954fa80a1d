"""Charts and HTML for the notebooks, as plain functions of tables."""
