"""Whether a claim depends on a variable that sets the origin or the unit of the data."""

import ast

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable, graph_replace

from bfmodels.backend.graph.queries import family, parents
from bfmodels.backend.graph.shapes import Probe
from bfmodels.backend.where.expressions import Vocabulary, parameters_of
from bfmodels.core.arithmetic import is_number
from bfmodels.core.where_parser import Relation

_EXAMPLES = 16
_ELSEWHERE = (-9.0, -2.0, 0.3, 4.0, 12.0)


def without_improper(model: pm.Model, margin: Variable) -> Variable:
    """With 1 for the improper variables, if all they do is to scale it, as in a difference of means."""
    improper = [rv for rv in parents(model, [margin]) if family(rv) in ("Flat", "HalfFlat")]
    if not improper:
        return margin
    probe = Probe(model, margin)
    widths = np.resize([1, -3, 30, -0.1], _EXAMPLES)
    examples = {rv: (x.T * widths).T for rv, x in probe.examples(_EXAMPLES).items()}
    base = probe(examples | {rv: np.ones_like(examples[rv]) for rv in improper})
    for seed, reach in enumerate(_ELSEWHERE):
        places = probe.examples(1, seed)
        there = {
            rv: np.broadcast_to(
                places[rv] * (reach if family(rv) == "Flat" else np.exp(reach)), examples[rv].shape
            )
            for rv in improper
        }
        with np.errstate(all="ignore"):
            moved = probe(examples | there)
            factors = np.vecdot(moved.T, base.T) / np.vecdot(base.T, base.T)
        if not np.all(
            (factors > 0) & (np.abs(moved - factors * base) < 1e-8 * np.abs(moved).max(0))
        ):
            return margin
    ones = {rv: rv.type.filter_variable(pt.ones(examples[rv].shape[1:])) for rv in improper}
    return graph_replace(margin, ones)


def is_about_level(vocabulary: Vocabulary, relation: Relation, intercept: str) -> bool:
    """Whether the intercept alone can make it true or false, as it cannot a difference of means."""
    model = vocabulary.model
    gap, level = vocabulary.margin(relation, parameters_of(model)), model[intercept]
    if level not in parents(model, [gap]):
        return False
    nodes = (x for side in (relation.left, relation.right) for x in ast.walk(side))
    numbers = [x.value for x in nodes if isinstance(x, ast.Constant) and is_number(x.value)]
    far, probe = 1e4 * (1 + np.abs([0.0, *numbers]).max()), Probe(model, gap)  # type: ignore[arg-type]
    # With effects of either sign, and at a level whose exponential is finite as well as a farther one.
    examples = {rv: np.concatenate([x, x, -x, -x]) for rv, x in probe.examples(1).items()}
    signs = np.sign([probe(examples | {level: x * np.array([-1, 1, -1, 1])}) for x in (far, 600.0)])
    return bool(np.any((signs[:, 0] * signs[:, 1] < 0) & (signs[:, 2] * signs[:, 3] < 0)))
