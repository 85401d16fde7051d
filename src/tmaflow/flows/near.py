"""The short distances of a DTW matrix, which are all that DBSCAN and density peaks read."""

from collections.abc import Callable

import numpy as np

from tmaflow.flows.dtw import LANES, each_pair, prepared, warper
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.sampling import evenly
from tmaflow.support.threads import in_batches

_SKETCH_STEP = 10  # points: so coarse a view tells which tracks are alike
_TRIAL_ROWS = 64  # whole rows, from which a radius is guessed
_GUESS_MARGIN = 1.1  # a guess that falls short has the work done again
_WIDER = 1.4, 2.0, 4.0, np.inf  # times the reach: most rows need little more, and each step costs


class Near:
    """A `matrix` that equals `dtw_matrix` up to a distance, and is infinite beyond.

    A warp is given up once it passes that distance, which spares most of the work.
    """

    def __init__(self, tracks: Floats) -> None:
        from scipy.spatial import KDTree  # the default method does without its import

        self._series = prepared(tracks)
        # Tracks are warped side by side until the last is given up on, so like goes beside like.
        sketch = self._series[:, ::-_SKETCH_STEP].reshape(len(tracks), -1)
        self._order = KDTree(sketch).indices.astype(np.int64)
        self._reach = 0.0
        self.matrix = np.full((len(tracks), len(tracks)), np.inf, np.float32)

    def fill(self, radius: float | None, rule: Callable[[Floats], float]) -> float:
        """Find all distances up to `radius`, and return it.

        Without one, it is what `rule` makes of the matrix. A rule must also suit a few of the
        rows, and no distance beyond its answer may bear on it, as with a quantile.
        """
        if radius is not None:
            self._fill(radius)
            return radius
        trial = self._rows(evenly(len(self.matrix), _TRIAL_ROWS), np.inf)
        guess = rule(trial) * _GUESS_MARGIN
        for reach in (guess, guess * _WIDER[0], np.inf):
            self._fill(reach)
            with np.errstate(invalid="ignore"):  # a quantile among infinities
                found = rule(self.matrix)
            if found <= reach:
                break
        return found

    def find_nearest(self, among: Callable[[Ints], Bools]) -> None:
        """Fill each row as far as the nearest track that `among(rows)` marks, or whole if none."""

        def lacking(rows: Ints) -> Ints:
            return rows[~(np.isfinite(self.matrix[rows]) & among(rows)).any(axis=1)]

        rows = np.arange(len(self.matrix))
        for wider in _WIDER:
            parts = np.array_split(rows, len(rows) // LANES + 1)
            rows = np.concatenate([lacking(part) for part in parts])
            self.matrix[rows] = self._rows(rows, self._reach * wider if self._reach else np.inf)

    def _fill(self, reach: float) -> None:
        def keep(first: int, found: Floats) -> None:
            row, column = np.nonzero(found < np.inf)
            a, b = self._order[row], self._order[first + column]
            self.matrix[a, b] = self.matrix[b, a] = found[row, column]

        self._reach = reach
        each_pair(self._series[self._order], warper(self._series, within=reach), keep)

    def _rows(self, rows: Ints, reach: float) -> Floats:
        tracks, warp = self._series[rows], warper(self._series, within=reach)
        out = np.empty((len(rows), len(self.matrix)), np.float32)

        def work(start: int, stop: int) -> None:
            columns = self._order[start:stop]
            out[:, columns] = warp(tracks, self._series, columns[None])

        in_batches(work, len(self.matrix), LANES)
        return out
