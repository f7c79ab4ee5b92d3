"""The commands of `gazeline-calibrate`. Each imports what it needs when it runs."""
