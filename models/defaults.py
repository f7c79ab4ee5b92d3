"""Defaults that the API, the settings and the commands share. Imports nothing, to start fast."""

HEAD_THRESHOLD = 0.45
DETECTOR_SIZE = 480  # a picture is scaled to about this many pixels squared: 640 x 352 for 16:9
LEAST_PROBABILITY = 0.5  # if no target reaches it, the target is `unsure`
