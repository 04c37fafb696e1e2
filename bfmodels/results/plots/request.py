"""What a figure is asked to show."""

from dataclasses import dataclass
from typing import Any

from bfmodels.results.details import Details
from bfmodels.results.scores import Scores


@dataclass(frozen=True)
class Request:
    """``a`` and ``b`` are always filled in; ``asked`` is ``a`` only if the user named it."""

    scores: Scores
    details: Details
    a: str
    b: str
    asked: str | None
    var_name: str | None
    ax: Any

    @property
    def pair(self) -> tuple[int, int]:
        return self.scores.position(self.a), self.scores.position(self.b)
