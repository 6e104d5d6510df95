"""A model as one HTML page, with no scripts and nothing to fetch."""
