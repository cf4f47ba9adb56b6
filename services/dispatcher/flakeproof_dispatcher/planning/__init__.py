"""From the facts to the actions that should follow. Planning again changes nothing."""
