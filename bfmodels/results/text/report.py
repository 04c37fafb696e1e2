"""A paragraph for a paper."""

import numpy as np

from bfmodels.core.errors import InputError
from bfmodels.core.methods import IN_PROSE
from bfmodels.core.model_names import ModelNames
from bfmodels.results.details import PLAIN_TITLE, Details
from bfmodels.results.elements import elements_of
from bfmodels.results.public import public_details
from bfmodels.results.scores import Scores
from bfmodels.results.text.wording import (
    format_estimate,
    format_factor,
    format_relative_error,
    split_shared,
    verdict,
)

_IN_DATA_UNITS = ("difference", "mean")
_MOST_ESTIMATES = 4


def report(scores: Scores, details: Details, a: str, b: str) -> str:
    if scores.dims:
        raise InputError(
            f"A report is about one test, but this result has the dimension {scores.dims[0]!r}."
        )
    pair, entries = (
        (scores.position(a), scores.position(b)),
        [details.entries[name] for name in (a, b)],
    )
    log_bf, error = float(scores.log_bf(*pair)), float(scores.mcse(*pair))
    own, shared = split_shared([entry.description for entry in entries])
    sides = [
        f"{name} ({'; '.join(lines)})" if lines else name
        for name, lines in zip((a, b), own, strict=True)
    ]
    winner, loser = (a, b) if log_bf >= 0 else (b, a)
    methods = " and ".join(
        dict.fromkeys(IN_PROSE.get(entry.method, entry.method) for entry in entries)
    )
    accuracy = (
        "has no numerical error"
        if error == 0
        else f"has a numerical standard error of {format_relative_error(error).removeprefix('± ')}"
    )
    sentences = [
        f"{'' if details.title == PLAIN_TITLE else f'{details.title}. '}We compared {sides[0]} "
        f"with {sides[1]}.",
        *([f"Both start from the model {'; '.join(shared)}."] if shared else []),
        *dict.fromkeys([*details.notes, *entries[0].notes, *entries[1].notes]),
        f"The Bayes factor for {a} over {b} was {format_factor(log_bf)} (natural log "
        f"{format_estimate(log_bf, error if error >= 1e-5 else 0)}): "
        f"the data were {format_factor(abs(log_bf))} times as likely under {winner} as under "
        f"{loser}, which is {verdict(log_bf, a, b)}.",
        f"It was computed with bfmodels by {methods} and {accuracy}.",
        *_estimates(scores, public_details(scores, details), a, b),
    ]
    return " ".join(sentences)


def _estimates(scores: Scores, details: Details, a: str, b: str) -> list[str]:
    """Of what the two hypotheses differ in, under the one that leaves it free."""
    free, other = (
        (b, a) if len(details.entries[a].fixed) > len(details.entries[b].fixed) else (a, b)
    )
    tested = [
        label for label in details.entries[other].fixed if label not in details.entries[free].fixed
    ]
    terms: list[str] = []
    if isinstance(scores.names, ModelNames):
        own = {name: scores.names.terms_of(scores.position(name)) for name in (a, b)}
        free, other = sorted((a, b), key=lambda name: -len(own[name]))
        terms = [term for term in own[free] if term not in own[other]]
    try:
        elements = elements_of(details.entries[free].posterior.draws()["posterior"])
    except InputError:  # only its evidence is known
        return []
    in_units = [
        x
        for x in elements
        for term in terms
        if x.startswith((f"{term}_effect[", f"beta_effect[{term}]"))
    ]
    varying = [label for label, draws in elements.items() if np.ptp(draws.astype(float)) > 0]
    whole = {label for label, draws in elements.items() if draws.dtype.kind != "f"}
    labels = (
        in_units
        or [x for x in varying if x in tested or (tested and x in _IN_DATA_UNITS)]
        or [x for x in varying if x not in whole or "[" not in x]  # no row's or group's label
    )
    parts = []
    for label in labels[:_MOST_ESTIMATES]:
        low, median, high = details.entries[free].posterior.quantiles(label, [0.025, 0.5, 0.975])
        decimals = int(np.clip(1 - np.floor(np.log10(high - low + 1e-12) - 0.5), 0, 12))
        decimals = 0 if label in whole else decimals
        parts.append(f"{label} was {median:.{decimals}f} [{low:.{decimals}f}, {high:.{decimals}f}]")
    return (
        [
            f"Under {free}, the posterior median [95% credible interval] of "
            f"{', and of '.join(parts)}."
        ]
        if parts
        else []
    )
