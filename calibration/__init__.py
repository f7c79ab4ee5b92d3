"""Ground truth for eye gaze, from a camera, a screen and a Polhemus FASTRAK."""
