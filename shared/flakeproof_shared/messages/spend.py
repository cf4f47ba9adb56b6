"""What the model has cost."""

from datetime import datetime

from flakeproof_shared.messages.base import Announcement


class SpendChanged(Announcement):
    """A repository's total for one day of UTC. The one with the highest `revision` holds."""

    KIND = "spend"

    day: datetime
    """Its first moment."""
    revision: int
    calls: int
    input_tokens: int
    """Those read from and written to the prompt cache included."""
    output_tokens: int
    dollars: float
    budget: float
    """The most that one repository may spend in a day."""
