"""How much each analogue counts, and how that is learned.

An analogue's weight is `exp(Σ b·clue) / (1 + Σ a·gap²)²`. The heavy tail lets the few nearest
decide where traffic is dense, and many share where it is thin, with no bandwidth to choose.
A question's coefficients are the log of each `a`, and then each `b`.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from tmaflow.intent import analogues as an
from tmaflow.intent.analogues import ANALOGUES, CLUES, EXCLUDED, GAPS
from tmaflow.intent.forks import Forks
from tmaflow.intent.library import FROM_LIBRARY
from tmaflow.intent.replay import TrainingReplay
from tmaflow.intent.states import HORIZONS, HORIZONS_S, in_own_axes
from tmaflow.support.adam import Adam
from tmaflow.support.arrays import Floats, Ints, Records, record
from tmaflow.support.kernels import vector_kernel

POSITION, FLOW, NEXT_ROUTE = range(3)

# The loss's gradient in the log of each analogue's weight, from the rows, comparisons and weights.
LossGradient = Callable[[Ints, Records, Floats], Floats]

# The parts of a comparison that fitting reads, which take half the memory of the whole.
_FITTED = ["known", "future", "gaps", "clues", "prior", "flight"]
_EXAMPLE = record(**{name: an.COMPARISON[name] for name in _FITTED})

_F = np.float32
_BATCH, _RATE = 96, 0.2
_PASSES = 3  # through the examples, at most: more would fit a small model to its accidents
_WRONG_LABEL = 0.01  # the credit for a wrong vote, so that one lost cause does not rule the fit
_DRAWS = 6  # analogues drawn to estimate the spread of futures
_LARGEST_CLUES = _F(40)


def initial_coefficients() -> Floats:
    """Return each question's coefficients before training."""
    coefficients = np.zeros((3, GAPS + CLUES), _F)
    gaps, clues = coefficients[:, :GAPS], coefficients[:, GAPS:]
    gaps[:] = -1
    gaps[POSITION, [an.FASTER, an.DRIFT]] = 1.5, 0  # only at one speed do two fly alike for long
    clues[:, [an.GATE, an.RUNWAY, an.HOUR]] = 1  # as Bayes' rule has it
    clues[:, an.ENTRY] = 1, 8, 2  # the entry is half of what makes a flow
    clues[:, [an.AIRLINE, an.SIZE, an.PLACE]] = 0.2
    clues[POSITION, [an.GATE, an.RUNWAY, an.AGE]] = 0.6, 0.4, -1  # minutes ahead, they say less
    return coefficients


class AnalogueWeights(NamedTuple):
    """Its parameters, and then what `fit` sets."""

    steps: int = 160  # of training, at most
    examples: int = 6000
    coefficients: Floats = initial_coefficients()

    def fit(self, replay: TrainingReplay, forks: Forks, route: Ints) -> Self:
        """Learn how best to tell position, flow and next route. `route` is that of each point."""
        library, rows = replay.library, replay.sample(self.examples)
        points, pairs = replay.points[rows], np.empty(len(rows), _EXAMPLE)
        replay.compare(rows, lambda at, found: pairs.put(at, found[_FITTED].astype(_EXAMPLE)))
        voters, flight, flows = pairs["flight"], library.flight[points], library.flows.numbers
        truth_km = in_own_axes(library.states[points], library.ahead[points])
        fork = forks.routes.rows(route[points])
        branch, branches = forks.taken[fork, flight], forks.taken[fork[:, None], voters]
        at_fork = (branch >= 0) & ((forks.branches[fork] >= 0).sum(axis=1) > 1)
        questions = (
            (np.arange(len(rows)), energy_loss(truth_km)),
            (
                np.arange(len(rows)),
                label_loss(np.where(voters < 0, -1, flows[voters]), flows[flight]),
            ),
            (np.flatnonzero(at_fork), label_loss(np.where(voters < 0, -1, branches), branch)),
        )
        fitted = self.coefficients.copy()
        for coefficients, start, (usable, loss) in zip(
            fitted, self.coefficients, questions, strict=True
        ):
            steps = min(self.steps, _PASSES * len(rows) // _BATCH) * bool(len(usable))
            optimiser = Adam(coefficients, _RATE, steps)
            for batch in np.random.default_rng(0).choice(usable, (steps, _BATCH)):
                shrinkage = (coefficients - start) / (
                    2 * library.past.with_tracks
                )  # few flights move little
                optimiser.step(gradient(coefficients, pairs, batch, loss) + shrinkage)
        return self._replace(coefficients=fitted)

    def predict(self, pairs: Records, question: int) -> Floats:
        """Return each analogue's weight for POSITION, FLOW or NEXT_ROUTE."""
        return weigh(pairs, self.coefficients[question])


def weigh(pairs: Records, coefficients: Floats) -> Floats:
    """Return each analogue's weight by one question's coefficients. They sum to 1, or 0."""
    weights = np.empty((len(pairs), ANALOGUES), _F)
    _weigh(pairs, np.exp(coefficients[:GAPS]), coefficients[GAPS:], weights)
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


def gradient(
    coefficients: Floats, pairs: Records, rows: Ints, loss_gradient: LossGradient
) -> Floats:
    """Return the gradient of a loss in the coefficients, as a mean over these rows."""
    chosen, of_gaps = pairs.take(rows), np.exp(coefficients[:GAPS])
    change = loss_gradient(rows, chosen, weigh(chosen, coefficients)) / len(rows)
    squares = chosen["gaps"] ** 2
    gaps = np.einsum("bkj,bj->k", squares, change / (1 + of_gaps @ squares))
    return np.append(-2 * of_gaps * gaps, np.einsum("bkj,bj->k", chosen["clues"], change))


def _shares(weights: Floats) -> Floats:
    return np.asarray(weights / (weights.sum(axis=1, keepdims=True) + 1e-30))


def label_loss(votes: Ints, truth: Ints) -> LossGradient:
    """The loss is minus the log of the true label's share. A negative vote is none."""
    votes = np.pad(votes, ((0, 0), (0, ANALOGUES - FROM_LIBRARY)), constant_values=-1)

    def loss_gradient(rows: Ints, _: Records, weights: Floats) -> Floats:
        shares = _shares(weights * (votes[rows] >= 0))
        return shares - _shares(shares * ((votes[rows] == truth[rows, None]) + _WRONG_LABEL))

    return loss_gradient


def energy_loss(truth_km: Floats) -> LossGradient:
    """The loss is the energy score, which rewards a spread of futures that is honest."""
    random = np.random.default_rng(0)

    def loss_gradient(rows: Ints, pairs: Records, weights: Floats) -> Floats:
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

    return loss_gradient
