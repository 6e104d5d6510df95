"""Tables into tensors. This is the only part that imports pandas and pyarrow."""
