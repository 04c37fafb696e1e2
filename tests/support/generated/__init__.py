"""Seeded PyMC models whose log evidence is known, and a judge of the library's answers.

The truths come from NumPy and SciPy alone: closed forms, enumeration and quadrature. They assume:

- A prior cut by a transform, a prior Potential, a region or a range that another distribution
  forbids is renormalised jointly, by one constant. So is a handwritten prior density.
- Numbers in narrow dtypes stand for their mathematical values.
"""

from tests.support.generated.case import Case
from tests.support.generated.judge import Outcome, outcome
from tests.support.generated.kinds import generate

__all__ = ["Case", "Outcome", "generate", "outcome"]
