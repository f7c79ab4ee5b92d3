"""Torch definitions of the networks. Only training and export import this package."""
