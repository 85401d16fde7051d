"""How long work says what it is doing. The library is silent until somebody listens."""

import logging

log = logging.getLogger("tmaflow")
log.addHandler(logging.NullHandler())


def step(doing: str, done: float | None = None) -> None:
    """Name the work in hand and, if known, the share of it that is done."""
    log.debug(doing, extra={"step": True, "done": done})


def tell(message: str) -> None:
    """Say something that the user should still see when the work is over."""
    log.info(message)


class Loss(str):
    """The words for a count of input that was skipped, as against an assumption made of it."""
