"""Read, rewrite and evaluate PyTensor graphs."""
