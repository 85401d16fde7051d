"""Slow and obvious versions of the fast routines of flights and flows."""

import numpy as np


def dtw(a, b, band=None):
    total = np.full((len(a) + 1, len(b) + 1), np.inf)
    total[0, 0] = 0
    for i in range(len(a)):
        for j in range(len(b)):
            if band is None or abs(i - j) <= band:
                best = min(total[i, j], total[i, j + 1], total[i + 1, j])
                total[i + 1, j + 1] = np.sum((a[i] - b[j]) ** 2) + best
    return np.sqrt(total[-1, -1])


def density_peaks(distances, cutoff, clusters):
    """The paper's section 3.2. Equal densities go by order."""
    count = len(distances)
    density = [sum(distances[i, j] < cutoff for j in range(count) if j != i) for i in range(count)]
    order = sorted(range(count), key=lambda i: -density[i])
    leader = {i: min(order[:k], key=lambda j: distances[i, j]) for k, i in enumerate(order) if k}
    separation = [
        distances[i, leader[i]] if i in leader else distances[i].max() for i in range(count)
    ]
    centres = sorted(range(count), key=lambda i: -density[i] * separation[i])[:clusters]
    labels = {}
    for i in order:
        labels[i] = centres.index(i) if i in centres else labels[leader[i]]
    return density, separation, [labels[i] for i in range(count)]


def longest_chain(time_s, xy, reachable_m):
    """The most points of which each can be reached from the one before."""
    lengths = []
    for i in range(len(time_s)):
        joined = [
            lengths[j]
            for j in range(i)
            if np.linalg.norm(xy[i] - xy[j]) <= reachable_m(time_s[i] - time_s[j])
        ]
        lengths.append(1 + max(joined, default=0))
    return max(lengths)


def resampled(state, points):
    flown = np.append(0, np.cumsum(np.linalg.norm(np.diff(state[:, :2], axis=0), axis=1)))
    x, y, z, vx, vy, vz = (np.interp(np.linspace(0, flown[-1], points), flown, c) for c in state.T)
    course = np.arctan2(vx, vy)
    speed = np.interp(np.linspace(0, flown[-1], points), flown, np.hypot(*state[:, 3:5].T))
    return np.column_stack([x, y, z, speed, vz, np.sin(course), np.cos(course)])
