"""What the config says about tessellation."""

from typing import Literal

Engine = Literal["freud", "clip"]
