"""Compares flatling with Google's reference kernels on random models. See README.md."""
