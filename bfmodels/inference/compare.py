"""The public calls: the evidence of one hypothesis, and the comparison of several."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from bfmodels.core.arrays import Seed, generator
from bfmodels.core.errors import (
    ModelError,
    improper_message,
    require_choice,
)
from bfmodels.hypotheses.hypothesis import as_hypothesis
from bfmodels.inference.options import METHODS, Options
from bfmodels.inference.preparation import blaming, keeping_work, named_hypotheses, prepare
from bfmodels.inference.source import FittedSource
from bfmodels.results.comparison import Comparison
from bfmodels.results.details import Details, Entry
from bfmodels.results.evidence import Evidence
from bfmodels.results.scores import Scores, log_prior_probabilities

if TYPE_CHECKING:
    from bfmodels.inference.product_space.index_sampler import ProductSpace


def evidence(
    hypothesis: Any,
    idata: Any = None,
    *,
    method: str = "auto",
    target_mcse: float = 0.01,
    max_time: float | None = None,
    random_seed: Seed = None,
    progressbar: bool = True,
    **sample_kwargs: Any,
) -> Evidence:
    """The log marginal likelihood of a hypothesis, with its standard error.

    Parameters
    ----------
    hypothesis
        A `Hypothesis` or a ``pm.Model``.
    idata
        Its trace, if there is one. It is then never sampled again.
    method
        ``"exact"``, ``"quadrature"``, ``"importance"``, ``"bridge"`` or ``"reciprocal"``
        (Gelfand-Dey). ``"auto"`` takes the cheapest route that passes its checks.
    target_mcse
        More work is done, within limits, while the error is above this.
    max_time
        Seconds that an estimate may take, not counting MCMC. The error grows to fit.
    random_seed, progressbar, **sample_kwargs
        As in ``pm.sample``.

    Raises
    ------
    InputError, ModelError, EstimationError
        In place of any number that might be wrong.

    Examples
    --------
    >>> import bfmodels as bf
    >>> evidence(bf.declare("Binomial", observed=9, n=10, p=bf.Prior("Beta", alpha=1, beta=1)))
    Log evidence -2.3979 (exact)
    """
    from bfmodels.inference.fits import fits_for

    require_choice("method", method, METHODS)
    options = Options(method, target_mcse, max_time, progressbar, sample_kwargs)
    hypothesis = as_hypothesis(hypothesis)
    (fit,) = fits_for(
        [hypothesis if idata is None else hypothesis.with_trace(idata)],
        options,
        generator(random_seed),
    )
    with keeping_work({"hypothesis": fit}, {}):
        fit.check(allow_improper=False)
        if fit.improper:
            raise ModelError(improper_message(list(fit.improper)))
        return fit.evidence


def compare(
    hypotheses: Mapping[str, Any],
    *,
    prior_probabilities: Mapping[str, float] | Sequence[float] | None = None,
    shared_improper: Sequence[str] = (),
    method: str = "auto",
    target_mcse: float = 0.01,
    max_time: float | None = None,
    random_seed: Seed = None,
    progressbar: bool = True,
    **sample_kwargs: Any,
) -> Comparison:
    """Bayes factors and posterior probabilities of hypotheses about the same data.

    Parameters
    ----------
    hypotheses
        From name to `Hypothesis`, ``pm.Model`` or finished `Evidence`.
    prior_probabilities
        By name; equal by default. They are rescaled to sum to 1.
    shared_improper
        Variables that have the same improper prior, and the same meaning, in every hypothesis.
    method, target_mcse, max_time, random_seed, progressbar, **sample_kwargs
        As in `evidence`, for each hypothesis. ``method`` may also be ``"savage_dickey"``, for
        hypotheses cut from one parent, or ``"product_space"``.

    Examples
    --------
    >>> import bfmodels as bf
    >>> def factory(mode):
    ...     prior = bf.Prior("Beta", mode=mode, concentration=12)
    ...     return bf.declare("Binomial", observed=6, n=9, p=prior)
    >>> round(compare({"tail": factory(0.25), "head": factory(0.75)}).bf("head", "tail"), 3)
    4.683
    """
    require_choice("method", method, (*METHODS, "savage_dickey", "product_space"))
    options = Options(method, target_mcse, max_time, progressbar, sample_kwargs)
    if method == "product_space":
        from bfmodels.inference.product_space.index_sampler import ProductSpace

        space = ProductSpace(
            hypotheses, prior_probabilities, "auto", shared_improper, options, random_seed
        )
        return space.sample_until(target_mcse)
    given = named_hypotheses(hypotheses)
    log_prior = log_prior_probabilities(list(given), prior_probabilities)
    rng = generator(random_seed)
    fits, later_seed = prepare(given, options, shared_improper, rng), int(rng.integers(2**62))
    evidences: dict[str, Evidence] = {}
    with keeping_work(fits, evidences):
        for name, each in given.items():
            with blaming(name):
                evidences[name] = each if isinstance(each, Evidence) else fits[name].evidence

    def again(others: Mapping[str, Any]) -> Scores:
        same = {"method": method, "target_mcse": target_mcse, "max_time": max_time, **sample_kwargs}
        return compare(
            others,
            prior_probabilities=prior_probabilities,
            shared_improper=shared_improper,
            random_seed=later_seed,
            progressbar=False,
            **same,
        ).scores

    scores = Scores.of(evidences, log_prior)
    analysis = FittedSource(scores, evidences, given, fits, options, later_seed, again)
    entries = {name: Entry.of(each) for name, each in evidences.items()}
    return Comparison(scores, Details(entries, given, analysis=analysis))


def product_space(
    hypotheses: Mapping[str, Any],
    *,
    prior_probabilities: Mapping[str, float] | Sequence[float] | None = None,
    pseudo_priors: Any = "auto",
    shared_improper: Sequence[str] = (),
    random_seed: Seed = None,
    progressbar: bool = True,
    **sample_kwargs: Any,
) -> ProductSpace:
    """Put hypotheses in one model under a categorical index (Carlin and Chib 1995).

    Parameters
    ----------
    hypotheses, prior_probabilities, shared_improper, random_seed
        As in `compare`.
    pseudo_priors
        What a hypothesis's parameters follow while the index is elsewhere. They change how well
        the index mixes, never its distribution. ``"auto"`` fits them to pilot runs, or to the
        traces that the hypotheses carry; None takes the true priors; or give a mapping from
        hypothesis to variable to `Prior`.
    progressbar, **sample_kwargs
        For any pilot run that needs ``pm.sample``.

    Returns
    -------
    ProductSpace
        With ``.model``, ``.pseudo_priors`` and ``.sample()``.
    """
    from bfmodels.inference.product_space.index_sampler import ProductSpace

    options = Options("product_space", progressbar=progressbar, sample_kwargs=sample_kwargs)
    return ProductSpace(
        hypotheses, prior_probabilities, pseudo_priors, shared_improper, options, random_seed
    )
