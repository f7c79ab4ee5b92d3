"""The windows that the subject and the operator see."""
