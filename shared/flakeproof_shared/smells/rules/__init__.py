"""One module for each family of smells. A rule takes an outline and yields nodes."""
