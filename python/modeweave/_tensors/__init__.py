"""Sparse tensors, with their labels, files and products."""
