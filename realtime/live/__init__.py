"""The live app: a process each for capture, inference and display, and their owner."""
