"""The Polhemus FASTRAK: serial bytes in, timed samples out."""
