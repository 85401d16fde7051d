"""Slow, obvious versions of the route tree's searches."""

import numpy as np

from tmaflow.routes import centroids as c
from tmaflow.tracks import X, Y


def nearest_route(tree, place, course, movement):
    """Equation 1 to every centroid there is: the route of the nearest, if within the threshold."""
    best, least = 0, tree.settings.low
    for row in tree.to_arrays()["centroids"]:
        way = row[[c.EAST, c.NORTH]]
        if row[c.ROUTE] == 0 or row[c.MOVEMENT] != movement or way @ course < 0.77:
            continue
        offset = place - row[[X, Y]]
        foot = np.clip(offset @ way, -c.SPACING_M / 2, c.SPACING_M / 2) * way
        sigmas = np.linalg.norm(offset - foot) / row[c.SIGMA]
        if sigmas < least:
            best, least = int(row[c.ROUTE]), sigmas
    return best
