"""Save and load comparisons and evidences."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from bfmodels.core.errors import InputError
from bfmodels.core.model_names import ModelNames, OnDemand
from bfmodels.data.signature import DataSignature
from bfmodels.results.analysis.tables import ranking
from bfmodels.results.comparison import Comparison
from bfmodels.results.evidence import Evidence
from bfmodels.results.io.archive import read_archive, write_archive
from bfmodels.results.scores import Scores
from bfmodels.results.source import Entry, Source, draws_at_hand

_MOST_DESCRIBED, _MOST_DRAWN = 10_000, 64
_ARRAYS_OF_EVIDENCE = ("idata", "data", "sampler")

type Groups = dict[str, xr.Dataset]


def _flattened(trees: Mapping[str, xr.DataTree | None]) -> Groups:
    return {
        f"{path}/{name}": group.to_dataset()
        for path, tree in trees.items()
        if tree is not None
        for name, group in _groups_of(tree).items()
    }


def _groups_of(trace: Any) -> Mapping[str, xr.DataTree]:
    """A posterior may have been given without its tree."""
    return getattr(trace, "children", None) or {
        "posterior": trace if isinstance(trace, xr.DataTree) else xr.DataTree(trace)
    }


def _tree(groups: Groups, path: str) -> xr.DataTree | None:
    own = {
        name.removeprefix(f"{path}/"): group
        for name, group in groups.items()
        if name.startswith(f"{path}/")
    }
    return xr.DataTree.from_dict(own) if own else None


def save_evidence(evidence: Evidence, path: Any) -> Path:
    metadata = {
        x.name: getattr(evidence, x.name)
        for x in fields(evidence)
        if x.name not in _ARRAYS_OF_EVIDENCE
    }
    drawn = (
        {}
        if evidence.sampler is None
        else draws_at_hand(evidence.sampler.posterior, evidence.sampler.prior)
    )
    if evidence.idata is not None:
        drawn.pop("posterior", None)
    groups = _flattened({"idata": evidence.idata, **drawn})
    if evidence.data is not None:
        groups["data"] = xr.Dataset(
            {key: (f"{key}_row", x) for key, x in asdict(evidence.data).items() if x is not None}
        )
    return write_archive(path, {"kind": "evidence", **metadata}, groups)


def save_comparison(comparison: Comparison, path: Any) -> Path:
    scores, source, names = comparison.scores, comparison.source, comparison.scores.names
    best = [int(n) for n in ranking(scores)[:_MOST_DESCRIBED]]
    arrays = {
        "log_evidence": scores.log_evidence,
        "own_error": np.asarray(scores.own_error),
        "shared_errors": scores.shared_errors,
        "log_prior": scores.log_prior,
        "masks": getattr(names, "masks", None),
    }
    metadata = {
        "kind": "comparison",
        "names": None if isinstance(names, ModelNames) else list(names),
        "terms": getattr(names, "terms", None),
        "dims": scores.dims,
        "relative_to": scores.relative_to,
        "title": source.title,
        "notes": source.notes,
        "entries": {n: vars(source.entry(names[n])) for n in {0, *best}},
    }
    groups = {
        "scores": xr.Dataset(
            {
                key: ([f"{key}_{n}" for n in range(x.ndim)], x)
                for key, x in arrays.items()
                if x is not None
            }
        )
    }
    if len(scores.coords):
        groups["coords"] = xr.Dataset(coords=scores.coords)
    trees = {
        f"draws/{n}/{kind}": tree
        for n in best[:_MOST_DRAWN]
        for kind, tree in source.drawn(names[n]).items()
    }
    return write_archive(path, metadata, groups | _flattened({"idata": source.idata, **trees}))


def load(path: Any) -> Comparison | Evidence:
    metadata, groups = read_archive(path)
    return (
        _evidence(metadata, groups)
        if metadata.pop("kind") == "evidence"
        else _comparison(metadata, groups)
    )


def _evidence(metadata: dict[str, Any], groups: Groups) -> Evidence:
    data = (
        DataSignature(**{str(key): x.values for key, x in groups["data"].items()})
        if "data" in groups
        else None
    )
    idata = _tree(groups, "idata")
    posterior = _tree(groups, "posterior") if idata is None else idata
    sampler = _SavedDraws("this evidence", posterior, _tree(groups, "prior"))
    stated: dict[str, Any] = metadata | {"notes": tuple(metadata["notes"])}
    return Evidence(**stated, idata=idata, data=data, sampler=sampler)


def _comparison(metadata: dict[str, Any], groups: Groups) -> Comparison:
    arrays = {key: x.values for key, x in groups["scores"].items()}
    scores = Scores(
        metadata["names"] or ModelNames(metadata["terms"], arrays["masks"]),
        arrays["log_evidence"],
        arrays["own_error"],
        arrays.get("shared_errors"),
        arrays.get("log_prior"),
        tuple(metadata["dims"]),
        groups["coords"].coords if "coords" in groups else {},
        metadata["relative_to"],
    )
    return Comparison(scores, _SavedSource(scores, metadata, groups))


class _SavedDraws:
    def __init__(
        self, owner: str, posterior: xr.DataTree | None, prior: xr.DataTree | None
    ) -> None:
        self._owner, self._trees = owner, {"posterior": posterior, "prior": prior}

    def _get(self, kind: str) -> Any:
        if self._trees.get(kind) is None:
            raise InputError(
                f"The file holds no {kind} of {self._owner}, and no model to make it from. Run "
                "the analysis again."
            )
        return self._trees[kind]

    def posterior(self) -> xr.DataTree:
        return self._get("posterior")

    def prior(self) -> xr.DataTree:
        return self._get("prior")

    def predictions(self) -> xr.Dataset:
        return self._get("predictions")

    def marginal(self, *_: Any) -> None:
        return None


class _SavedSource(Source):
    """Its hypotheses are their descriptions."""

    def __init__(self, scores: Scores, metadata: dict[str, Any], groups: Groups) -> None:
        self._scores, self._entries, self._groups = scores, metadata["entries"], groups
        self.title, self.notes, self.idata = (
            metadata["title"],
            tuple(metadata["notes"]),
            _tree(groups, "idata"),
        )

    @property
    def hypotheses(self) -> Mapping[str, Any]:
        return OnDemand(self._scores.names, lambda name: self.entry(name).description)

    def entry(self, name: str) -> Entry:
        stored = self._entries.get(str(self._scores.position(name)))
        if stored is None:  # one of very many regression models, which its name describes
            return Entry(name, self._entries["0"]["method"])
        return Entry(**stored | {"notes": tuple(stored["notes"])})

    def _draws(self, name: str) -> _SavedDraws:
        trees = (
            _tree(self._groups, f"draws/{self._scores.position(name)}/{kind}")
            for kind in ("posterior", "prior")
        )
        return _SavedDraws(repr(name), *trees)

    def posterior(self, name: str) -> xr.DataTree:
        return self._draws(name).posterior()

    def prior(self, name: str) -> xr.DataTree:
        return self._draws(name).prior()
