"""Names for the variables of a model that we build, so that no column's name collides with ours."""

from collections.abc import Iterable

_OF_A_TRACE = ("chain", "draw", "sample")
# netCDF takes no slash, and a backtick would end the quoting in `where`.
_SAFE = str.maketrans({"/": "÷", "`": ""})


class VariableNames:
    """The ``first`` keep their names if a trace allows it. Any later clash gets a number: ``sigma_2``."""

    def __init__(self, first: Iterable[str]) -> None:
        self._given: dict[tuple[str, str], str] = {}
        self._taken = set(_OF_A_TRACE)
        for name in first:
            self.of(name)

    def of(self, stem: str, pattern: str = "{}") -> str:
        """The name of a term or a column, or of something that belongs to it, such as ``"{}_mean"``."""
        if (stem, pattern) not in self._given:
            wanted = name = pattern.format(stem.translate(_SAFE).strip(":") or "x")
            number = 1
            while name in self._taken or name.endswith("__"):  # PyMC's mark of a transformed value
                number += 1
                name = f"{wanted}_{number}"
            self._given[stem, pattern] = name
            self._taken.add(name)
        return self._given[stem, pattern]

    def own(self, name: str) -> str:
        """One of the model's own, such as ``sigma``."""
        return self.of("", name)
