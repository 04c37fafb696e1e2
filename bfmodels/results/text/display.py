"""A comparison as text and as notebook HTML, both from one layout."""

from dataclasses import dataclass
from html import escape

import numpy as np

from bfmodels.core.markup import preformatted
from bfmodels.core.model_names import ModelNames
from bfmodels.core.wording import in_a_list
from bfmodels.results.analysis.arms import arms_in_words
from bfmodels.results.analysis.tables import headline_pair, ranking, reference_of
from bfmodels.results.details import Details
from bfmodels.results.scores import Scores
from bfmodels.results.text.wording import (
    format_estimate,
    format_factor,
    format_relative_error,
    split_shared,
    strength,
    verdict,
)

_MOST_ROWS = 12
_MOST_DESCRIPTION_LINES = 12


@dataclass(frozen=True)
class _Layout:
    headlines: list[str]
    header: list[str]
    rows: list[list[str]]
    descriptions: dict[str, str]
    notes: list[str]
    terms: list[list[str]]


def sentence(scores: Scores, a: int, b: int) -> str:
    first, second = scores.names[a], scores.names[b]
    log_bf, error = float(scores.log_bf(a, b)), float(scores.mcse(a, b))
    return (
        f"BF({first} / {second}) = {format_factor(log_bf)} ({format_relative_error(error)}), "
        f"log BF = {format_estimate(log_bf, error)}: {verdict(log_bf, first, second)}"
    )


def _layout(scores: Scores, details: Details) -> _Layout:
    count, reference = len(scores.names), reference_of(scores)
    ranked = ranking(scores)
    shown = list(range(count)) if count <= _MOST_ROWS else [int(n) for n in ranked[:_MOST_ROWS]]
    entries = {scores.names[n]: details.entries[scores.names[n]] for n in shown}
    notes = [*details.legend, *details.notes]
    if scores.parts:
        verb = (
            "are parts of H1 and share" if len(scores.parts) > 1 else "is a part of H1 and shares"
        )
        notes.append(f"{in_a_list(scores.parts)} {verb} its probability.")
    for note in dict.fromkeys(note for entry in entries.values() for note in entry.notes):
        concerned = [name for name, entry in entries.items() if note in entry.notes]
        notes.append(note if len(concerned) == len(entries) else f"{', '.join(concerned)}: {note}")
    if count > len(shown):
        notes.append(f"These are the best {len(shown)} of {count:,} hypotheses; .table() has all.")
    own, shared = split_shared([entry.description for entry in entries.values()])
    descriptions = {name: _shortened(x) for name, x in zip(entries, own, strict=True) if x}
    if isinstance(scores.names, ModelNames):
        lines = details.entries[scores.names.full].description.splitlines()
        descriptions = {}
        notes.insert(0, f"Full model: {_shortened(lines).replace('\n', '; ')}")
    elif shared:
        notes.insert(0, f"In common: {_shortened(shared).replace('\n', '; ')}")
    if scores.dims:
        return _Layout(*_ranges(scores, shown, reference), descriptions, notes, [])
    pair = map(scores.position, headline_pair(scores))
    header = [
        "hypothesis",
        f"BF vs {scores.names[reference]}",
        "error",
        "prior",
        "posterior",
        "method",
    ]
    rows = [
        [
            name,
            format_factor(float(scores.log_bf(n, reference))),
            "" if n == reference else format_relative_error(float(scores.mcse(n, reference))),
            format_factor(float(scores.log_priors[n]), 3),
            format_factor(float(scores.log_posteriors[n]), 3),
            entry.method,
        ]
        for n, (name, entry) in zip(shown, entries.items(), strict=True)
    ]
    if scores.models:
        return _Layout([_method(scores.models)], header, rows, descriptions, notes, _terms(scores))
    notes += arms_in_words(details.arms)
    return _Layout([sentence(scores, *pair)], header, rows, descriptions, notes, [])


def _method(names: ModelNames) -> str:
    from bfmodels.results.analysis.inclusion import only_single_terms_dropped

    if only_single_terms_dropped(names):
        return "Each term: the full model over the model without it"
    return "Each term: all models with it over all without it"


def _terms(scores: Scores) -> list[list[str]]:
    from bfmodels.results.analysis.inclusion import inclusion_table

    rows = [["term", "BF", "error", "probability", "evidence"]]
    for term, x in inclusion_table(scores, None).iterrows():
        log_bf = x["log_bf"]
        said = (
            "" if np.isnan(log_bf) else f"{strength(log_bf)}, {'for' if log_bf >= 0 else 'against'}"
        )
        error = format_relative_error(np.nan_to_num(x["mcse"]))
        rows.append([str(term), format_factor(log_bf), error, f"{x['probability']:.3f}", said])
    return rows


def _ranges(
    scores: Scores, shown: list[int], reference: int
) -> tuple[list[str], list[str], list[list[str]]]:
    sizes = zip(scores.dims, scores.log_evidence.shape[1:], strict=True)
    headline = f"Over {', '.join(f'{dim} ({size:,})' for dim, size in sizes)}"
    header = [
        "hypothesis",
        f"least BF vs {scores.names[reference]}",
        "median",
        "greatest",
        "largest error",
    ]
    rows = [
        [
            scores.names[n],
            *map(
                format_factor,
                np.nanquantile(scores.log_bf(n, reference), [0, 0.5, 1], method="nearest"),
            ),
            format_relative_error(float(np.nanmax(scores.mcse(n, reference)))),
        ]
        for n in shown
        if n != reference
    ]
    return [headline], header, rows


def _shortened(lines: list[str]) -> str:
    too_many = len(lines) > _MOST_DESCRIPTION_LINES
    return "\n".join([*lines[: _MOST_DESCRIPTION_LINES - 1], "..."] if too_many else lines)


def as_text(scores: Scores, details: Details) -> str:
    layout = _layout(scores, details)
    lines = [details.title, *layout.headlines, ""]
    for table in filter(None, [layout.terms, [layout.header, *layout.rows]]):
        first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
        for name, *cells in table:
            padded = (cell.rjust(width) for cell, width in zip(cells, widths, strict=True))
            lines.append("  ".join([name.ljust(first), *padded]))
        lines.append("")
    for name, description in layout.descriptions.items():
        lines.append(f"{name}: " + description.replace("\n", "\n" + " " * (len(name) + 2)))
    return "\n".join([*lines, *layout.notes]).rstrip()


def as_html(scores: Scores, details: Details) -> str:
    layout = _layout(scores, details)

    def row(cells: list[str], tag: str, last: str) -> str:
        joined = "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells)
        return f'<tr>{joined}<{tag} style="text-align: left">{last}</{tag}></tr>'

    def table(header: list[str], rows: list[list[str]]) -> str:
        body = "".join(row(x, "td", preformatted(layout.descriptions.get(x[0], ""))) for x in rows)
        head = row(header, "th", "model" * bool(layout.descriptions))
        return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"

    terms = table(layout.terms[0], layout.terms[1:]) if layout.terms else ""
    headlines = "".join(f"<br>{escape(line)}" for line in layout.headlines)
    notes = "".join(f"<p><small>{escape(note)}</small></p>" for note in layout.notes)
    # These classes stop MathJax from reading a dollar sign in a name as mathematics.
    return (
        '<div class="tex2jax_ignore '
        f'mathjax_ignore"><p><b>{escape(details.title)}</b>{headlines}</p>'
        f"{terms}{table(layout.header, layout.rows)}{notes}</div>"
    )
