"""Gaze angles from the eyes of a near face, through a model that `gazeline-calibrate fit` made."""
