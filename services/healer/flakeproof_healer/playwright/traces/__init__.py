"""Explains a failure from its trace.zip, without running anything."""
