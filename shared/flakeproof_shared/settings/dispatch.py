"""Where pull requests, tickets and notifications go."""

from pydantic import BaseModel


class DispatchSettings(BaseModel):
    pass
