"""What the public subjects have said, arranged for reading. It decides nothing."""
