from __future__ import annotations

import inspect
import warnings

from ._ranks import Ranks


class DistWarning(UserWarning):
    """What the `dist` command would print as a warning."""

    __module__ = "pydist"


def warn(messages: list[str], ranks: Ranks | None = None) -> None:
    """Warns of these, and of what the ranks' collectives have met, at the caller's own line."""
    for message in messages + (ranks.core.take_warnings() if ranks else []):
        frame, level = inspect.currentframe(), 1
        while frame is not None and frame.f_globals.get("__package__") == __package__:
            frame, level = frame.f_back, level + 1
        warnings.warn(message, DistWarning, stacklevel=level)
