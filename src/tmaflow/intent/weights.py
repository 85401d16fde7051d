"""How much each analogue counts, and how that is learned.

An analogue's weight is `exp(Σ b·clue) / (1 + Σ a·gap²)²`. The heavy tail lets the few nearest
decide where traffic is dense, and many share where it is thin, with no bandwidth to choose.
A question's terms are the log of each `a`, and then each `b`.
"""

from collections.abc import Callable

import numpy as np

from tmaflow.intent import analogues as an
from tmaflow.intent.analogues import ANALOGUES, CLUES, EXCLUDED, GAPS
from tmaflow.intent.library import FROM_LIBRARY
from tmaflow.intent.states import HORIZONS, HORIZONS_S
from tmaflow.support.adam import Adam
from tmaflow.support.arrays import Floats, Ints, Records
from tmaflow.support.kernels import vector_kernel

POSITION, FLOW, NEXT_ROUTE = range(3)

# The loss's slope in the log of each analogue's weight, from the rows, comparisons and weights.
Slope = Callable[[Ints, Records, Floats], Floats]

# The parts of a comparison that fitting reads, which take half the memory of the whole.
_FITTED = ["known", "future", "gaps", "clues", "prior", "flight"]
EXAMPLE = np.dtype([(name, an.COMPARISON[name]) for name in _FITTED])

_F = np.float32
_STEPS, _BATCH, _RATE = 70, 96, 0.2
_WRONG_LABEL = 0.01  # the credit for a wrong vote, so that one lost cause does not rule the fit
_DRAWS = 6  # analogues drawn to estimate the spread of futures
_LARGEST_CLUES = _F(40)


def first_terms() -> Floats:
    """Return each question's terms before training, which also serve a model too small to train."""
    terms = np.zeros((3, GAPS + CLUES), _F)
    gaps, clues = terms[:, :GAPS], terms[:, GAPS:]
    gaps[:] = -1
    gaps[POSITION, [an.FASTER, an.DRIFT]] = 1.5, 0  # only at one speed do two fly alike for long
    clues[:, [an.GATE, an.RUNWAY]] = 1  # as Bayes' rule has it
    clues[:, an.ENTRY] = 1, 8, 2  # the entry is half of what makes a flow
    clues[:, [an.AIRLINE, an.SIZE, an.PLACE]] = 0.2
    clues[POSITION, [an.GATE, an.RUNWAY, an.AGE]] = 0.6, 0.4, -1  # minutes ahead, they say less
    return terms


def as_examples(pairs: Records) -> Records:
    """Return comparisons as records of `EXAMPLE`."""
    return pairs[_FITTED].astype(EXAMPLE)


def weigh(pairs: Records, terms: Floats) -> Floats:
    """Return each analogue's weight under one question's terms. They sum to 1, or are all 0."""
    weights = np.empty((len(pairs), ANALOGUES), _F)
    _weigh(pairs, np.exp(terms[:GAPS]), terms[GAPS:], weights)
    return weights


@vector_kernel
def _weigh(pairs: Records, of_gaps: Floats, of_clues: Floats, weights: Floats) -> None:
    found = np.empty(ANALOGUES, _F)
    for i in range(len(pairs)):
        pair, total = pairs[i], _F(1e-30)
        for j in range(ANALOGUES):
            span, clues = _F(1), pair.prior[j]
            for k in range(GAPS):
                span += of_gaps[k] * pair.gaps[k, j] * pair.gaps[k, j]
            for k in range(CLUES):
                clues += of_clues[k] * pair.clues[k, j]
            # (1 + x/256)^256 is near enough to exp(x), and unlike it vectorises.
            power = _F(1) + _F(min(max(clues, -_LARGEST_CLUES), _LARGEST_CLUES)) / _F(256)
            for _ in range(8):
                power *= power
            found[j] = power / (span * span) * _F(clues > _F(EXCLUDED / 2))
            total += found[j]
        for j in range(ANALOGUES):
            weights[i, j] = found[j] / total


@vector_kernel
def vote(weights: Floats, pairs: Records, choices: Ints, question: Ints, count: int) -> Floats:
    """Share out the library's weights by `choices[question, flight]`, where neither is negative."""
    shares = np.zeros((len(pairs), count), _F)
    for i in range(len(pairs)):
        if question[i] < 0:
            continue
        total = _F(1e-30)
        for j in range(FROM_LIBRARY):
            total += weights[i, j]
        flights, asked, whole = pairs[i].flight, choices[question[i]], _F(1) / total
        for j in range(FROM_LIBRARY):
            choice = asked[np.uint32(flights[j])] if flights[j] >= 0 else -1
            if choice >= 0:
                shares[i, np.uint32(choice)] += weights[i, j] * whole
    return shares


def gradient(terms: Floats, pairs: Records, rows: Ints, slope: Slope) -> Floats:
    """Return the gradient in the terms of a loss, as a mean over these rows of the comparisons."""
    chosen, of_gaps = pairs.take(rows), np.exp(terms[:GAPS])
    change = slope(rows, chosen, weigh(chosen, terms)) / len(rows)
    squares = chosen["gaps"] ** 2
    gaps = np.einsum("bkj,bj->k", squares, change / (1 + of_gaps @ squares))
    return np.append(-2 * of_gaps * gaps, np.einsum("bkj,bj->k", chosen["clues"], change))


def fit_terms(start: Floats, pairs: Records, rows: Ints, slope: Slope, flights: int) -> Floats:
    """Return the terms that lower a loss on these rows. With few flights, they move little."""
    terms = start.copy()
    if len(rows):
        optimiser = Adam(terms, _RATE, _STEPS)
        for batch in np.random.default_rng(0).choice(rows, (_STEPS, _BATCH)):
            optimiser.step(gradient(terms, pairs, batch, slope) + (terms - start) / (2 * flights))
    return terms


def _shares(weights: Floats) -> Floats:
    return np.asarray(weights / (weights.sum(axis=1, keepdims=True) + 1e-30))


def label_slope(votes: Ints, truth: Ints) -> Slope:
    """The loss is minus the log of the true label's share. A negative vote is none."""
    votes = np.pad(votes, ((0, 0), (0, ANALOGUES - FROM_LIBRARY)), constant_values=-1)

    def slope(rows: Ints, _: Records, weights: Floats) -> Floats:
        shares = _shares(weights * (votes[rows] >= 0))
        return shares - _shares(shares * ((votes[rows] == truth[rows, None]) + _WRONG_LABEL))

    return slope


def position_slope(truth_km: Floats) -> Slope:
    """The loss is the energy score, which rewards a spread of futures that is honest."""
    random = np.random.default_rng(0)

    def slope(rows: Ints, pairs: Records, weights: Floats) -> Floats:
        h = int(random.integers(HORIZONS))
        shares = _shares(weights * pairs["known"][:, h])
        ahead, right = (pairs["future"][:, h, k] / 1000 for k in range(2))
        cost = np.hypot(ahead - truth_km[rows, h, :1], right - truth_km[rows, h, 1:2])
        drawn_at, cumulative = (np.arange(_DRAWS) + random.random()) / _DRAWS, shares.cumsum(axis=1)
        for at in drawn_at:
            drawn = np.arange(len(rows))[:, None], (cumulative > at).argmax(axis=1)[:, None]
            cost -= np.sqrt((ahead - ahead[drawn]) ** 2 + (right - right[drawn]) ** 2) / _DRAWS
        cost *= np.mean(HORIZONS_S) / HORIZONS_S[h]
        return np.asarray(shares * (cost - (shares * cost).sum(axis=1, keepdims=True)))

    return slope
