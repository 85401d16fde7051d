"""Where the work on each file and each batch of flights runs: in threads, or on a cluster."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from tmaflow.errors import InputError
from tmaflow.support.threads import CORES, Task

if TYPE_CHECKING:
    from distributed import Client, Future

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONNECT_S = 10


@dataclass(frozen=True)
class Workers:
    """This process's threads, or the workers behind a Dask client."""

    client: "Client | None" = None

    def submit(self, work: Callable[[Item], Result], item: Item) -> "Task[Result] | Future[Result]":
        """Begin the `work` on one item."""
        # An item sent with its task stays on the scheduler, which redoes a lost worker's share.
        return self.client.submit(work, item, pure=False) if self.client else Task(work, item)

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Yield the results in the order of the items, wherever and whenever each was made."""
        running = deque(self.submit(work, item) for item in items[: None if self.client else CORES])
        for item in items[len(running) :]:
            yield running.popleft().result()
            running.append(self.submit(work, item))
        while running:
            yield running.popleft().result()


@contextmanager
def workers_at(scheduler: str | None) -> Iterator[Workers]:
    """Connect to a Dask scheduler, or with None stay in this process."""
    if scheduler is None:
        yield Workers()
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            '--scheduler needs Dask. In the source folder, run: pip install ".[cluster]"'
        ) from None
    try:
        client = Client(scheduler, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler}. Start one with `dask scheduler`."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_S)
        except TimeoutError as error:
            raise InputError(
                f"The scheduler has no workers. Start some with `dask worker {scheduler}`."
            ) from error
        yield Workers(client)
