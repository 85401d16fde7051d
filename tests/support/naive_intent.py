"""Slow, obvious versions of the fast routines of intent."""

import math
from collections import Counter

import numpy as np


def weights(pairs, terms):
    gaps, clues = pairs["gaps"].astype(float), pairs["clues"].astype(float)
    of_gaps, of_clues = np.split(terms, [gaps.shape[1]])
    result = np.exp(pairs["prior"] + of_clues @ clues) / (1 + np.exp(of_gaps) @ gaps**2) ** 2
    return result / result.sum(axis=1, keepdims=True)


def gradient(loss, values, step=1e-6):
    result = np.zeros(values.shape)
    for at in np.ndindex(values.shape):
        nudge = np.zeros(values.shape)
        nudge[at] = step
        result[at] = (loss(values + nudge) - loss(values - nudge)) / (2 * step)
    return result


def mean_distance(centre, points, weights):
    return weights @ np.linalg.norm(points - centre, axis=1)


def geometric_median(points, weights):
    """Search a grid, and then finer ones around its best node."""
    best, reach = points.mean(axis=0), np.ptp(points, axis=0).max()
    steps = np.linspace(-1, 1, 9)
    for _ in range(12):
        grid = [best + reach * np.array([a, b]) for a in steps for b in steps]
        best = min(grid, key=lambda node: mean_distance(node, points, weights))
        reach /= 2
    return best


def member(layers, values):
    for layer in layers[:-1]:
        values = np.maximum(values @ layer[:-1] + layer[-1], 0)
    return values @ layers[-1][:-1] + layers[-1][-1]


def network(net, inputs):
    values = np.clip((inputs - net.mean) * net.scale, -4, 4)
    return np.mean([member(layers, values) for layers in zip(*net[2:], strict=True)], axis=0)


def published_scores(past, route, branches, ends, flight, xy, course, weights):
    """Equations 5 to 8. `past` pairs each flight's four static attributes with its routes."""
    taken = [
        (values, routes[routes.index(route) + 1 :][:1])
        for values, routes in past
        if route in routes
    ]

    def share(counts, branch):
        return (counts[branch] + 0.5) / sum(counts[b] + 0.5 for b in branches)

    scores = []
    for branch, end in zip(branches, ends, strict=True):
        logs = []
        for k, value in enumerate(flight):
            alike = [on[0] for values, on in taken if on and value and values[k] == value]
            logs.append(math.log(share(Counter(alike), branch)))
        logs.append(math.log(share(Counter(on[0] for _, on in taken if on), branch)))
        angle = math.remainder(math.atan2(*(end - xy)) - course, math.tau)
        logs.append(-((angle / math.radians(30)) ** 2) / 2)
        scores.append(sum(w * log for w, log in zip(weights, logs, strict=True)))
    return np.array(scores)
