"""Fits and angles, on plain arrays in millimetres. Nothing here touches a device or a file."""
