"""From labelled pictures to eye gaze: the OMEG paper's baselines, and fitting an eye model."""
