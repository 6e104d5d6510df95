"""Arguments, paths and messages, as every other folder needs them."""
