"""Which routes the watched traffic is using. A model's own record may be months old."""

from collections import deque

import numpy as np

from tmaflow.live import events
from tmaflow.live.events import Event
from tmaflow.reports import MOVEMENTS
from tmaflow.routes.table import Routes

_RECENT_S = 3600.0
_MOST_RECENT = 1000


class RouteUse:
    """Two flights open a route, so that a stray does not. It closes by the tree's own rule."""

    def __init__(self) -> None:
        self.open: dict[int, str] = {}  # each open route's movement
        self._names: dict[int, str] = {}  # at the last review: a deleted route has none now
        self._turns = dict.fromkeys(MOVEMENTS, 0)
        self._uses: dict[int, deque[tuple[float, int]]] = {}  # the time and turn of each flight
        self._closed_at: dict[int, int] = {}

    def count_flight(self, movement: str) -> None:
        self._turns[movement] += 1

    def count_use(self, route: int, movement: str, time_s: float) -> None:
        uses = self._uses.setdefault(route, deque(maxlen=_MOST_RECENT))
        uses.append((time_s, self._turns[movement]))
        while len(uses) > 2 and uses[0][0] < time_s - _RECENT_S:
            uses.popleft()

    def recent(self, route: int, now_s: float) -> int:
        """Return the flights on a route in the last hour."""
        return sum(abs(now_s - time_s) <= _RECENT_S for time_s, _ in self._uses.get(route, ()))

    def review(self, routes: Routes, names: dict[int, str], time_s: float) -> list[Event]:
        """Return which of the `routes`, with these `names`, have opened or closed by `time_s`."""
        known = {r: MOVEMENTS[m] for r, m in zip(routes.id.tolist(), routes.movement, strict=True)}
        idle = np.array([self._idle(route, movement) for route, movement in known.items()])
        is_open = routes.open_after(idle)
        before, self.open = self.open, {r: known[r] for r in routes.id[is_open].tolist()}
        opened = {r: m for r, m in self.open.items() if r not in before}
        closed = {r: m for r, m in before.items() if r not in self.open}
        self._closed_at |= {route: self._turns[movement] for route, movement in closed.items()}
        for record in (self._uses, self._closed_at):
            for route in record.keys() - known.keys():
                del record[route]
        name_of, self._names = self._names | names, names
        return [
            events.route_changed(time_s, route, name_of[route], movement, route in opened)
            for route, movement in (closed | opened).items()
        ]

    def _idle(self, route: int, movement: str) -> float:
        uses = self._uses.get(route, deque())
        if route in self.open:
            return self._turns[movement] - uses[-1][1]
        if len(uses) < 2 or uses[-2][1] < self._closed_at.get(route, 0):
            return np.inf
        return self._turns[movement] - uses[-2][1]
