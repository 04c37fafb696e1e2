"""A hypothesis whose PyMC model is built only if something needs it."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

from bfmodels.core.wording import Wording
from bfmodels.hypotheses.hypothesis import Hypothesis


class Deferred(Hypothesis, ABC):
    """All that it does not answer itself goes to the `resolved` one."""

    @abstractmethod
    def build(self) -> Hypothesis: ...

    @cached_property
    def resolved(self) -> Hypothesis:
        return self.build()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.resolved, name)

    @property
    def model(self) -> Any:
        return self.resolved.model

    @property
    def description(self) -> str:
        return self.resolved.description

    @property
    def wording(self) -> Wording:
        return self.resolved.wording

    @property
    def root(self) -> Hypothesis:
        return self.resolved.root

    @property
    def fixed(self) -> dict[str, float]:
        return self.resolved.fixed

    def check(self) -> list[str]:
        return self.resolved.check()

    def with_trace(self, idata: Any) -> Hypothesis:
        return self.resolved.with_trace(idata)
