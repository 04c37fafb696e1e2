"""A generated case, and the random choices that lead to it."""

from dataclasses import dataclass

import numpy as np
import pymc as pm

import bfmodels as bf

ROUNDING = 1e-6  # covers an offset of a million standard deviations in float64


@dataclass(frozen=True)
class Case:
    """A model and its true log evidence, which is None if the model must be refused."""

    model: pm.Model
    log_evidence: float | None
    precision: float
    recipe: str
    potentials: dict
    regions: tuple

    @property
    def hypothesis(self):
        """Made on demand, since the library may already refuse here."""
        if not self.potentials and not self.regions:
            return self.model
        hypothesis = bf.Hypothesis(self.model, potentials=self.potentials or None)
        for text in self.regions:
            hypothesis = hypothesis.where(text)
        return hypothesis


class Draw:
    """Makes the random choices for one case, and keeps what they add to it."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.notes, self.regions, self.potentials = [], [], {}
        self.precision = ROUNDING

    def note(self, text):
        self.notes.append(text)

    def chance(self, probability, note=None):
        happens = self.rng.random() < probability
        if happens and note:
            self.note(note)
        return happens

    def one_of(self, options, weights=None):
        options = list(options)
        p = None if weights is None else np.divide(weights, sum(weights))
        return options[self.rng.choice(len(options), p=p)]

    def pick(self, options):
        """One name or function, noted in the recipe. A dict gives their weights."""
        option = self.one_of(options, list(options.values()) if isinstance(options, dict) else None)
        self.note(getattr(option, "__name__", str(option)))
        return option

    def entry(self, table):
        """One value of a dict, whose key is noted in the recipe."""
        return table[self.pick(list(table))]

    def integer(self, low, high):
        """Both ends are included."""
        return int(self.rng.integers(low, high + 1))

    def real(self, low, high, size=None):
        return self.rng.uniform(low, high, size)

    def positive(self, low, high, size=None):
        return np.exp(self.real(np.log(low), np.log(high), size))

    def normal(self, size=None):
        return self.rng.normal(size=size)

    def covariance(self, n):
        root = self.normal((n, n + 2))
        return root @ root.T / (n + 2) + 0.2 * np.eye(n)

    def units(self):
        """An origin and a unit of measurement."""
        unit = self.positive(1e-8, 1e8) if self.chance(0.45) else self.positive(0.5, 2)
        offset = self.positive(10, 1e6) if self.chance(0.25) else self.real(0, 1)
        offset *= self.one_of([-1, 1])
        self.note(f"unit {unit:.2g} offset {offset:.2g}")
        return offset * unit, unit

    def held(self, name, values):
        """The values as they are, or in a `pm.Data`."""
        return pm.Data(name, values) if self.chance(0.25, f"Data {name}") else values

    def potential(self, name, term, role):
        pm.Potential(name, term)
        self.potentials[name] = role

    def where(self, text):
        self.note(f"where {text}")
        self.regions.append(text)
