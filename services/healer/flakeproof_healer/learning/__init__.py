"""What past repairs teach: patches to try first, scores, and the odds for the model."""
