"""Running the protocol, keeping what happens, and labelling the frames."""
