"""One reader a file format. Each gives batches of rows, and at least one batch."""
