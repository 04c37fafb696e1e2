"""Sets of regression terms as bit masks, so that a million models need no million names."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np

from bfmodels.core.arrays import Array
from bfmodels.core.errors import unknown_name

NULL = "H0"


class ModelNames(Sequence[str]):
    """Models named by their right-hand side, such as ``"a + b + a:b"``; the empty one is ``H0``.

    Terms that are ``kept`` in every model are left out of the names, though a user may write them.
    """

    def __init__(self, terms: Sequence[str], masks: Array, kept: Sequence[str] = ()) -> None:
        self.terms, self.masks, self.kept = list(terms), masks, list(kept)

    def __len__(self) -> int:
        return len(self.masks)

    def terms_of(self, position: int) -> list[str]:
        return [term for bit, term in enumerate(self.terms) if int(self.masks[position]) >> bit & 1]

    @property
    def full(self) -> str:
        return self[int(self.masks.argmax())]

    @overload
    def __getitem__(self, position: int) -> str: ...
    @overload
    def __getitem__(self, position: slice) -> list[str]: ...
    def __getitem__(self, position: int | slice) -> str | list[str]:
        if isinstance(position, slice):
            return [self[n] for n in range(len(self))[position]]
        return " + ".join(self.terms_of(position)) or NULL

    @cached_property
    def _sorter(self) -> Array:
        return np.argsort(self.masks)

    def positions(self, masks: Array) -> Array:
        """Where each mask is, or -1."""
        found = self._sorter[
            np.minimum(np.searchsorted(self.masks, masks, sorter=self._sorter), len(self) - 1)
        ]
        return np.where(self.masks[found] == masks, found, -1)

    @cached_property
    def _bits(self) -> dict[Any, int]:
        """Each term by its exact name, and by a looser key if no other term has that."""
        every = self.terms + self.kept
        keys = [_key(term) for term in every]
        loose = {key: 1 << bit for bit, key in enumerate(keys) if keys.count(key) == 1}
        return {**loose, **{term: 1 << bit for bit, term in enumerate(every)}}

    def _mask(self, pieces: list[str], is_loose: bool) -> int | None:
        """A term's own name may hold plus signs, so the longest run of pieces that is one goes first."""
        if not pieces:
            return 0
        longest = 1 + max(term.count("+") for term in self.terms + self.kept)
        for count in range(min(len(pieces), longest), 0, -1):
            text = "+".join(pieces[:count]).strip()
            bit = self._bits.get(text) or (is_loose and self._bits.get(_key(text)))
            if bit and (rest := self._mask(pieces[count:], is_loose)) is not None:
                return bit | rest
        return None

    def index(self, name: Any, start: int = 0, stop: int = 0) -> int:
        """Spaces, and the order of terms and of an interaction's factors, do not matter."""
        pieces = [] if name == NULL else str(name).split("+")
        most = sum(1 + term.count("+") for term in self.terms + self.kept)
        masks = (self._mask(pieces, is_loose) for is_loose in (False, True) if len(pieces) <= most)
        mask = next((each for each in masks if each is not None), None)
        position = (
            -1 if mask is None else int(self.positions(np.array(mask % 2 ** len(self.terms))))
        )
        if position < 0:
            raise ValueError(name)
        return position

    def term_bit(self, name: Any, role: str) -> int:
        """Of one term, however it is spelt."""
        if not (bit := self._bits.get(str(name)) or self._bits.get(_key(str(name)))):
            raise unknown_name(f"term in {role}:", name, self.terms)
        return bit.bit_length() - 1

    def __contains__(self, name: object) -> bool:
        try:
            self.index(name)
        except ValueError:
            return False
        return True


def _key(term: str) -> frozenset[str]:
    is_null = term.strip() == NULL  # which a column of that name, in backticks, must not answer to
    return frozenset([] if is_null else term.replace(" ", "").replace("`", "").split(":"))


class OnDemand(Mapping[str, Any]):
    """Values that are built when first asked for."""

    def __init__(self, names: Sequence[str], build: Callable[[str], Any]) -> None:
        self._names, self._build = names, build
        self._built: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        name = self._names[position_of(self._names, name)]
        if name not in self._built:
            self._built[name] = self._build(name)
        return self._built[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def position_of(names: Sequence[str], name: str) -> int:
    try:
        return names.index(name)
    except ValueError:
        raise unknown_name("hypothesis", name, names[:2_000]) from None
