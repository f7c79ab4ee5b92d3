"""Scoring models and baselines against labels."""
