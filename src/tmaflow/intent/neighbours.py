"""Finding the past points that are most like a state, in the library and in recent traffic."""

import numpy as np

from tmaflow.flights.tracks import VX, VY, VZ, X, Y, Z
from tmaflow.intent.states import ENTRY_X, ENTRY_Y
from tmaflow.intent.trails import EARLIER, LEG, SEEN
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.kernels import kernel, vector_kernel

LEAF = 8
FROM_LIBRARY, FROM_RECENT = 8 * LEAF, 16
ANALOGUES = FROM_LIBRARY + FROM_RECENT

RECENT_S = 3 * 3600.0
RECENT_POINTS = 60_000  # no further back in the ring than this, which is then safe to overwrite
_CHAIN_LENGTH = 12

# The columns that are searched, and the metres of position that a unit of each is worth.
_COLUMNS = [X, Y, Z, VX, VY, VZ, ENTRY_X, ENTRY_Y]
_SCALES = np.array([1, 1, 2, 50, 50, 100, 0.05, 0.05], np.float32)
_KEYS = len(_COLUMNS)
_SLACK = 2.0  # a branch is passed over unless it could hold a leaf this much nearer, squared


def search_keys(states: Floats) -> Floats:
    """Return the coordinates in which nearness is measured."""
    return np.ascontiguousarray(states[:, _COLUMNS] * _SCALES)


def build_index(keys: Floats) -> tuple[Ints, Floats]:
    """Return an order in which each `LEAF` points lie close together, and a k-d tree over these.

    Node k has the children 2k and 2k + 1. It holds the least and greatest of its leaves' centres.
    """
    count = len(keys)
    leaves = 1 << max(-(-count // LEAF) - 1, 0).bit_length()
    boxes = np.empty((2 * leaves, 2, _KEYS), np.float32)
    boxes[:, 0], boxes[:, 1] = 1e12, -1e12
    order, position = np.arange(count), np.arange(count)
    if not count:
        return order, boxes
    size = leaves * LEAF
    while size > LEAF:
        stride = max(size // 32, 1)  # a sample shows well enough which way a node is widest
        sample = keys.take(
            order[np.minimum(np.arange(0, -(-count // size) * size, stride), count - 1)], 0
        )
        axis = sample.reshape(-1, size // stride, _KEYS).std(axis=1).argmax(axis=1)
        node = position // size
        along = np.clip(keys[order, axis[node]] / 4 + (1 << 19), 0, (1 << 20) - 1).astype(np.int64)
        order = np.sort(node << 44 | along << 24 | order) & ((1 << 24) - 1)
        size //= 2
    starts = np.arange(0, count, LEAF)
    centres = np.add.reduceat(keys[order], starts) / np.diff(starts, append=count)[:, None]
    boxes[leaves : leaves + len(starts)] = centres[:, None]
    while leaves > 1:
        level = boxes[leaves : 2 * leaves]
        leaves //= 2
        boxes[leaves : 2 * leaves, 0] = np.minimum(level[::2, 0], level[1::2, 0])
        boxes[leaves : 2 * leaves, 1] = np.maximum(level[::2, 1], level[1::2, 1])
    return order, boxes


@vector_kernel
def search_library(boxes: Floats, keys: Floats, levelled: Floats, blank: int, found: Ints) -> None:
    """Put the nearest leaves in `found`, and the `blank` one where there are too few."""
    leaves, wanted = len(boxes) // 2, FROM_LIBRARY // LEAF
    nodes, bounds = np.empty(64, np.int64), np.empty(64, np.float32)
    best, nearest = np.empty(wanted, np.int64), np.empty(wanted, np.float32)
    counted = np.empty(_KEYS, np.float32)
    zero = np.float32(0)
    for i in range(len(keys)):
        for k in range(_KEYS):
            counted[k] = levelled[i] if k == Z or k == VZ else 1  # noqa: SIM109
        for k in range(wanted):
            best[k], nearest[k] = blank, 1e20
        nodes[0], bounds[0], depth = 1, 0, 1
        while depth > 0:
            depth -= 1
            node, bound = nodes[depth], bounds[depth]
            if node >= leaves:
                k = wanted - 1
                if bound < nearest[k]:
                    while k > 0 and nearest[k - 1] > bound:
                        best[k], nearest[k] = best[k - 1], nearest[k - 1]
                        k -= 1
                    best[k], nearest[k] = node - leaves, bound
            elif bound * _SLACK < nearest[wanted - 1]:
                left, right = zero, zero
                for k in range(_KEYS):
                    at, a, b = keys[i, k], np.uint64(2 * node), np.uint64(2 * node + 1)
                    gap = max(max(boxes[a, 0, k] - at, at - boxes[a, 1, k]), zero)
                    left += counted[k] * gap * gap
                    gap = max(max(boxes[b, 0, k] - at, at - boxes[b, 1, k]), zero)
                    right += counted[k] * gap * gap
                first = 1 if right < left else 0
                nodes[depth], bounds[depth] = 2 * node + 1 - first, max(left, right)
                nodes[depth + 1], bounds[depth + 1] = 2 * node + first, min(left, right)
                depth += 2
        for k in range(wanted):
            found[i, k] = best[k]


@kernel
def search_recent(
    points: Floats,
    point_time_s: Floats,
    links: Ints,
    time_s: Floats,
    states: Floats,
    leg: Ints,
    chains: Ints,
    number: Ints,
    points_before: Ints,
    found: Ints,
) -> None:
    """Put the best of other aircraft's points, near and recent, in `found`; -1 if too few."""
    last, mask = FROM_RECENT - 1, len(points) - 1
    costs = np.empty(FROM_RECENT, np.float32)
    for i in range(len(states)):
        filled = 0
        for chain in range(chains.shape[1]):
            point = chains[i, chain]
            for _ in range(_CHAIN_LENGTH):
                row = np.uint64(point & mask)
                age_s = time_s[i] - point_time_s[row]
                if point < max(points_before[i] - RECENT_POINTS, 0) or abs(age_s) > RECENT_S:
                    break
                point = links[row, EARLIER]
                if links[row, SEEN] >= number[i] or links[row, LEG] == leg[i]:
                    continue
                cost = np.float32(4e6)
                for k in range(VZ):
                    gap = _SCALES[k] * (points[row, k] - states[i, k])
                    cost += gap * gap
                cost *= cost * np.float32(abs(age_s) + 120)
                if filled > last and cost >= costs[last]:
                    continue
                k = min(filled, last)
                filled += 1
                while k > 0 and costs[k - 1] > cost:
                    found[i, k], costs[k] = found[i, k - 1], costs[k - 1]
                    k -= 1
                found[i, k], costs[k] = row, cost
        for k in range(filled, FROM_RECENT):
            found[i, k] = -1
