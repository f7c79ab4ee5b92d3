"""Other people's models: what goes into and comes out of each, and our own PaGE network."""
