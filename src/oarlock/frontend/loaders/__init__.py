"""Loaders, which turn samples into batches of tensors, with their datasets, samplers and worker processes."""
