"""What is shown on a screen: the window and its region editor."""
