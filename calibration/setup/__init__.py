"""Guided measurements of the rig and of the subject."""
