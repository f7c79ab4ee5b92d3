"""Labelled photos, and readers for the formats that data sets come in."""
