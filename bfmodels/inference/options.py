"""The options that `evidence` and `compare` share, checked once."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bfmodels.core.errors import require_positive

METHODS = ("auto", "exact", "quadrature", "bridge", "importance", "reciprocal")


@dataclass(frozen=True)
class Options:
    method: str = "auto"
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
