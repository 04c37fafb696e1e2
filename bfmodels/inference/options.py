"""The options that `evidence` and `compare` share, checked once."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bfmodels.core.errors import require_choice, require_positive
from bfmodels.core.methods import Method
from bfmodels.estimators.target import Budget

FROM_DRAWS = (Method.BRIDGE, Method.IMPORTANCE, Method.RECIPROCAL)
FOR_EVIDENCE = (Method.AUTO, Method.EXACT, Method.QUADRATURE, Method.GLOBAL, *FROM_DRAWS)
FOR_COMPARISON = (*FOR_EVIDENCE, Method.SAVAGE_DICKEY, Method.PRODUCT_SPACE)


def method_named(name: Any, allowed: tuple[Method, ...]) -> Method:
    require_choice("method", name, [each.value for each in allowed])
    return Method(name)


@dataclass(frozen=True)
class Options:
    method: Method = Method.AUTO
    target_mcse: float = 0.01
    max_time: float | None = None
    progressbar: bool = True
    sample_kwargs: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_positive("target_mcse", self.target_mcse)
        if self.max_time is not None:
            require_positive("max_time", self.max_time)
        if self.sample_kwargs:
            from bfmodels.backend.draws.sampling import require_sampler_options

            require_sampler_options(self.sample_kwargs)

    @property
    def budget(self) -> Budget:
        return Budget(self.target_mcse)
