"""A paragraph for a paper, about two hypotheses or about the terms of a linear model."""

import math
import re
from collections.abc import Iterable
from itertools import groupby

import numpy as np

from bfmodels.core.errors import require_choice
from bfmodels.core.methods import IN_PROSE, Method
from bfmodels.core.model_names import ModelNames
from bfmodels.core.wording import ABOUT_INDIVIDUALS, Wording, counted, in_a_list
from bfmodels.data.readouts import Role
from bfmodels.results.analysis.arms import arms_in_words
from bfmodels.results.analysis.inclusion import inclusion_table, only_single_terms_dropped
from bfmodels.results.analysis.subjects import (
    free_and_other,
    quantities_of,
    tested_keys,
    tested_quantities,
)
from bfmodels.results.analysis.tables import headline_pair
from bfmodels.results.details import PLAIN_TITLE, Details, Entry
from bfmodels.results.public import public_details
from bfmodels.results.quantities import Quantity
from bfmodels.results.scores import Scores
from bfmodels.results.text.styles import STYLES
from bfmodels.results.text.wording import format_quantiles, printed_factor, strength, verdict

_MOST_ESTIMATES, _MOST_OF_A_TERM, _MOST_PRIORS = 12, 3, 12
_INDICES = {"H0": "0", "H1": "1", "H+": "+", "H-": "-"}


def report(scores: Scores, details: Details, a: str | None, b: str | None, style: str) -> str:
    require_choice("style", style, STYLES)
    scores.require_one_test("A report")
    details = public_details(scores, details)
    if scores.models and a is None and b is None:
        sentences = _about_terms(scores, details, scores.models)
    elif a is None and b is None and tuple(scores.names) == ABOUT_INDIVIDUALS:
        sentences = _about_individuals(scores, details)
    else:
        sentences = _about_a_pair(scores, details, *headline_pair(scores, a, b))
    return STYLES[style](" ".join(" ".join(sentences).split()))


def _about_a_pair(scores: Scores, details: Details, a: str, b: str) -> list[str]:
    pair, entries = (scores.position(a), scores.position(b)), [details.entries[x] for x in (a, b)]
    log_bf, error = float(scores.log_bf(*pair)), float(scores.mcse(*pair))
    free, other = free_and_other(scores, details, a, b)
    keys = tested_keys(scores, details, a, b)
    if isinstance(names := scores.names, ModelNames):
        wording, called = _wording(details, entries[0]), [_model(names, n) for n in pair]
        opening = [_analysed(wording), *_priors(wording.priors, "")]
        under, conclusion = _model(names, scores.position(free)), _for_terms(names, pair, log_bf)
    else:
        called, under = [a, b], free if free in (a, b) else f"{free}, which has no restriction"
        opening = _compared(a, b, *(_wording(details, each) for each in entries))
        conclusion = verdict(log_bf, a, b)
    quoted = tested_quantities(details, free, keys) if keys else _its_own(details, free, other)
    index = _INDICES.get(a, "") + _INDICES.get(b, "")
    symbol = f"BF{index}" if len(index) == 2 and "0" in index else "BF"
    return [
        *opening,
        *_notes(details, entries),
        _evidence(called, log_bf, error, symbol, conclusion),
        *arms_in_words(details.arms),
        *_estimates(quoted, under),
        _computed(entries, error, "The Bayes factor was"),
    ]


def _about_terms(scores: Scores, details: Details, names: ModelNames) -> list[str]:
    table, full = inclusion_table(scores, None), scores.names[int(names.masks.argmax())]
    entry = details.entries[full]
    wording, error = _wording(details, entry), float(table["mcse"].max())
    method = "Each term was tested by comparing the full model with the model without it."
    if not only_single_terms_dropped(names):
        has_priors = scores.log_prior is not None
        method = (
            f"Each term was tested by weighing all models with it against all without it, among "
            f"{counted(len(names), 'model')} of {'stated' if has_priors else 'equal'} prior "
            "probability (inclusion Bayes factors)."
        )
    symbol = "BF10" if only_single_terms_dropped(names) else "BFincl"
    ranked = table.sort_values("log_bf", ascending=False, kind="stable")
    clauses = [
        f"{said} {in_a_list(f'{x.Index} ({symbol} = {printed_factor(x.log_bf, x.mcse)})' for x in rows)}"
        for said, rows in groupby(ranked.itertuples(), lambda row: _for_or_against(row.log_bf))
    ]
    # With many terms, only those that the data favour have their effects quoted.
    terms = names.terms if len(table) <= 4 else list(table.index[table["log_bf"] > 0])
    return [
        _analysed(wording),
        *_priors(wording.priors, ""),
        *_notes(details, [entry]),
        method,
        f"There was {_clauses(clauses)}.",
        *_estimates(
            tested_quantities(details, full, terms), full if scores.terms else "the full model"
        ),
        _computed(
            [entry], error, "The Bayes factors were" if len(table) > 1 else "The Bayes factor was"
        ),
    ]


def _about_individuals(scores: Scores, details: Details) -> list[str]:
    entries, best = [details.entries[x] for x in scores.names], int(scores.log_evidence.argmax())
    wording, others = _wording(details, entries[-1]), np.argsort(-scores.log_evidence)[1:].tolist()
    listed = (
        f"{x} ({each.wording.claim or 'no restriction'})"
        for x, each in zip(scores.names, entries, strict=True)
    )
    pairs = [(float(scores.log_bf(best, n)), float(scores.mcse(best, n))) for n in others]
    factors = (
        f"{printed_factor(*x)} over {scores.names[n]}" for x, n in zip(pairs, others, strict=True)
    )
    keys = list(entries[0].wording.tested)
    return [
        _analysed(wording),
        f"We compared five hypotheses: {in_a_list(listed)}.",
        *_priors(wording.priors, ""),
        *_notes(details, entries[-1:]),
        f"The data favoured {scores.names[best]}, by Bayes factors of {in_a_list(factors)}.",
        *_estimates(tested_quantities(details, "varying", keys), "varying"),
        _computed(entries, max(error for _, error in pairs), "The Bayes factors were"),
    ]


def _wording(details: Details, entry: Entry) -> Wording:
    """Files of the first format and figures from other tools have only their descriptions."""
    if entry.wording.model:
        return entry.wording
    title = "" if details.title == PLAIN_TITLE else f"the {details.title}"
    return Wording(model=title, claim="; ".join(entry.description.splitlines()))


def _analysed(wording: Wording) -> str:
    return f"We analysed {wording.sample or 'the data'} using {wording.model}."


def _model(names: ModelNames, position: int) -> str:
    terms = [*names.kept, *names.terms_of(position)]
    kind = "random" if all("|" in each for each in names.terms) else "fixed"
    return f"the model with {in_a_list(terms)}" if terms else f"the model with no {kind} term"


def _for_or_against(log_bf: float) -> str:
    return f"{strength(log_bf)} evidence {'for' if log_bf >= 0 else 'against'}"


def _for_terms(names: ModelNames, pair: tuple[int, int], log_bf: float) -> str:
    first, second = (names.terms_of(n) for n in pair)
    own = [[x for x in one if x not in other] for one, other in ((first, second), (second, first))]
    if all(own) or not any(own):
        return f"{strength(log_bf)} evidence for the former"
    return f"{_for_or_against(log_bf if own[0] else -log_bf)} {in_a_list(own[0] or own[1])}"


def _compared(a: str, b: str, first: Wording, second: Wording) -> list[str]:
    is_shared = first.model == second.model

    def side(name: str, own: Wording, other: Wording) -> str:
        parts = [own.model] * (not is_shared and bool(own.model))
        parts += [f"in which {own.claim}"] * bool(own.claim)
        parts = parts or ["the unrestricted model"] * bool(own.model and other.claim)
        return f"{name} ({', '.join(parts)})" if parts else name

    compared = f"compared {side(a, first, second)} with {side(b, second, first)}."
    sample = first.sample or second.sample
    if is_shared and first.model:
        opening = [_analysed(first), f"We {compared}"]
    else:
        opening = [f"On {sample}, we {compared}" if sample else f"We {compared}"]
    common = [each for each in first.priors if each in second.priors]
    is_one_model = is_shared and (first.claim or second.claim)
    for name, own in ((a, first), (b, second)):
        opening += _priors([each for each in own.priors if each not in common], f"Under {name}, ")
    return opening + _priors(common, "" if is_one_model else "Under both, ")


def _clauses(given: list[str]) -> str:
    """With semicolons, if they are lists themselves."""
    if len(given) > 1 and any(" and " in each or ", " in each for each in given):
        return f"{'; '.join(given[:-1])}; and {given[-1]}"
    return in_a_list(given)


def _priors(clauses: Iterable[str], lead: str) -> list[str]:
    if not (given := list(clauses)):
        return []
    if (more := len(given) - _MOST_PRIORS + 1) > 1:
        given[_MOST_PRIORS - 1 :] = [f"{more:,} other priors are not listed"]
    if lead or not given[0].startswith("the "):
        return [f"{lead or 'The parameter '}{_clauses(given)}."]
    return [f"T{_clauses(given)[1:]}."]


def _notes(details: Details, entries: list[Entry]) -> list[str]:
    return list(dict.fromkeys([*details.notes, *(note for each in entries for note in each.notes)]))


def _evidence(called: list[str], log_bf: float, error: float, symbol: str, conclusion: str) -> str:
    winner, loser = called if log_bf >= 0 else called[::-1]
    if math.isnan(log_bf):
        return f"The data are impossible under both {called[0]} and {called[1]}."
    factor = f"Bayes factor {symbol} = {printed_factor(log_bf, error)}"
    if symbol == "BF":
        factor = f"Bayes factor = {printed_factor(abs(log_bf), error)}"
    if math.isinf(log_bf):
        return f"The data are impossible under {loser}, so they rule it out in favour of {winner} ({factor})."
    times = printed_factor(abs(log_bf), error)
    return f"The data were {times} times as likely under {winner} as under {loser} ({factor}), which is {conclusion}."


def _its_own(details: Details, free: str, other: str) -> list[Quantity]:
    """Between different models: what only the better one has, and else its first parameters."""
    own, others = (quantities_of(details, name, Role.EFFECT, Role.SPREAD) for name in (free, other))
    sizes = {term: len(list(each)) for term, each in groupby(own, lambda x: x.term)}
    own = [x for x in own if x.measure != "parameter" or sizes[x.term] <= _MOST_OF_A_TERM]
    return ([x for x in own if x.label not in {y.label for y in others}] or own)[
        : _MOST_ESTIMATES // 2
    ]


def _of_one_term(own: list[Quantity]) -> list[str]:
    numbers = ["{} [{}, {}]".format(*format_quantiles(*x.marginal.interval(0.95))) for x in own]
    if len(own) == 1 or not all(each.levels for each in own):
        return [f"{each.phrase} was {x}" for each, x in zip(own, numbers, strict=True)]
    plural = re.sub(r"(difference|ratio|slope|deviation)\b", r"\1s", own[0].measure, count=1)
    listed = in_a_list(f"{x} for {each.levels}" for each, x in zip(own, numbers, strict=True))
    return [f"the {plural} in {own[0].term} were {listed}"]


def _estimates(quantities: list[Quantity], under: str) -> list[str]:
    parts: list[str] = []
    asides, quoted = [], 0
    for term, members in groupby(quantities, lambda each: each.term):
        own = list(members)
        if len(own) > _MOST_OF_A_TERM and quoted < _MOST_ESTIMATES:
            asides.append(f"Of the {len(own):,} estimates for {term}, these are the clearest.")
            clearest = sorted(own, key=lambda each: -each.clarity)[:_MOST_OF_A_TERM]
            own = [each for each in own if each in clearest]
        if quoted >= _MOST_ESTIMATES:
            asides.append("Further estimates are not listed.")
            break
        parts, quoted = parts + _of_one_term(own), quoted + len(own)
    if not parts:
        return []
    said = _clauses(parts) if len(parts) < quoted else in_a_list(parts)
    brackets = (
        "medians [95% credible intervals]" if quoted > 1 else "median [95% credible interval]"
    )
    return [f"Under {under}, {said} (posterior {brackets}).", *asides]


def _computed(entries: list[Entry], error: float, subject: str) -> str:
    used = dict.fromkeys(each.method for each in entries)
    methods = [IN_PROSE.get(x, x) for x in used if x != Method.EXACT or len(used) == 1]
    percent = np.format_float_positional(100 * error, 2, fractional=False, trim="-")
    accuracy = f"a numerical standard error of {percent}%" + " or less" * subject.endswith("were")
    if error < 1e-5:
        accuracy = "a numerical error below 0.001%" if error else "no numerical error"
    way = "in closed form" if list(used) == [Method.EXACT] else f"by {in_a_list(methods)}"
    return f"{subject} computed with bfmodels {way}, with {accuracy}."
