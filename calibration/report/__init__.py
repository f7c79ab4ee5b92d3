"""How good a recording is, as numbers and as a page."""
