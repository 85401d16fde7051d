"""Files, folders and frames to reports. The kind of a file is found from its content."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import polars as pl

from tmaflow.errors import InputError
from tmaflow.reports import IDENTITIES
from tmaflow.sources.archives import File, Member, members_of
from tmaflow.sources.days import NoDateError, Span, days_later
from tmaflow.sources.folders import Listed, in_reading_order, list_files, without_copies
from tmaflow.sources.kinds import Kind, as_table, kind_of, naming
from tmaflow.sources.options import ReadOptions
from tmaflow.sources.sbs import read_sbs
from tmaflow.sources.streams import Stream, UnknownKindError, opened
from tmaflow.sources.tables.columns import REPORT_NAMES
from tmaflow.sources.tables.reader import read_table
from tmaflow.sources.tables.review import OddFlight
from tmaflow.sources.tables.table import frame_table
from tmaflow.support.progress import step, tell

_TOLD_LINES = 20
_SMALL_ROWS = 50_000
_ODD_SHARE = 0.05  # of the files: more odd flights than this are a wrong unit, and not chance


def read(source: Any, **options: Any) -> pl.DataFrame:
    """Return a row for each report as decoded, with nothing repaired.

    What was skipped or assumed is logged to the `tmaflow` logger.

    Args:
        source: A file, a folder, a Polars or pandas frame, a `traffic.Traffic`, or a list of them.
        **options: Each is needed only where a message asks for it.
            date: The first day, where the input has only times of day.
            time_zone: Of times without an offset. UTC if left out.
            date_order: "dmy" or "mdy", for a date such as 03/04/2024.
            columns: The input's header for each of our columns: `{"latitude": "Breite"}`.
            units: The input's unit for each of our columns: `{"altitude": "m"}`.
            xy_origin: Latitude and longitude of the zero of CAT062 positions in x and y.
            xy_projection: Theirs: "stereographic", "equidistant" or "orthographic".
            ports: The UDP destination ports of a capture to read. All if left out.

    Raises:
        InputError: If the input cannot be read, or could be read in more than one way.
    """
    return read_all(source, ReadOptions(**options), Counter())


def read_all(source: Any, options: ReadOptions, tally: Counter[str]) -> pl.DataFrame:
    """As `read`, counting in `tally` what was skipped or assumed."""
    return pl.concat(read_each(source, options, tally), how="diagonal")


def read_each(source: Any, options: ReadOptions, tally: Counter[str]) -> Iterator[pl.DataFrame]:
    """As `read_all`, in pieces of bounded size."""
    paths, tables = paths_and_frames(source)
    files, frames = plan_files(paths, options), [(table, options) for table in tables]

    def pieces() -> Iterator[pl.DataFrame]:
        for number, (one, its_options) in enumerate([*files, *frames]):
            if files:
                step("Reading", number / len(files) if len(files) > 1 else None)
            yield from read_pieces(one, its_options, tally)
            check_odd_flights(files, tally)

    yield from merged(pieces())
    tell_tally(tally)


def paths_and_frames(source: Any) -> tuple[list[Path], list[Any]]:
    """Part a `source`, as `read` takes it, into its files and folders and its tables in memory."""
    parts = list(source) if isinstance(source, list | tuple) else [source]
    if not parts:
        raise InputError("There is nothing to read. Give a file, a folder or a frame.")
    paths = [Path(part) for part in parts if isinstance(part, str | os.PathLike)]
    return paths, [part for part in parts if not isinstance(part, str | os.PathLike)]


def merged(pieces: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Join small pieces, such as files of one flight, since each costs later work the same."""
    waiting, rows = list[pl.DataFrame](), 0
    for piece in pieces:
        waiting.append(piece)
        if (rows := rows + len(piece)) >= _SMALL_ROWS:
            yield pl.concat(waiting, how="diagonal", rechunk=len(waiting) > 1)
            waiting, rows = [], 0
    if waiting:
        yield pl.concat(waiting, how="diagonal", rechunk=len(waiting) > 1)


def check_odd_flights(parts: Sequence[tuple[Any, ReadOptions]], tally: Counter[str]) -> None:
    """Refuse the first odd flight once there are too many for them to be chance."""
    odd = sum(count for words, count in tally.items() if isinstance(words, OddFlight))
    if odd > max(1, _ODD_SHARE * len(parts)):
        for part, options in parts:
            next(read_pieces(part, replace(options, files=2), Counter()), None)


def read_pieces(source: Any, options: ReadOptions, tally: Counter[str]) -> Iterator[pl.DataFrame]:
    """Yield the reports of one file or frame, in pieces of bounded size."""
    try:
        if isinstance(source, str | os.PathLike | Member):
            source = source if isinstance(source, Member) else Path(source)
            with naming(source), opened(source) as stream:
                yield from _at_least_one(_read_file(stream, options, tally))
        else:
            with naming("The frame"):
                yield from _at_least_one(read_table(frame_table(source), options, tally))
    except UnknownKindError:
        if not options.skip_unknown:
            raise
        tally[f"file skipped in which no tracks were found: {source.name}"] += 1
    finally:
        for words in [words for words, count in tally.items() if not count]:
            del tally[words]


def _read_file(stream: Stream, options: ReadOptions, tally: Counter[str]) -> Iterator[pl.DataFrame]:
    kind = kind_of(stream)
    if kind in (Kind.CAPTURE, Kind.RECORDING):
        from tmaflow.sources.asterix.recordings import read_capture, read_recording

        return (read_capture if kind == Kind.CAPTURE else read_recording)(stream, options, tally)
    if kind == Kind.SBS:
        return read_sbs(stream, options, tally)
    if kind == Kind.ZIP:
        return _read_zip(stream.path, options, tally)
    return read_table(as_table(stream, REPORT_NAMES, options, tally), options, tally)


def _read_zip(file: File, options: ReadOptions, tally: Counter[str]) -> Iterator[pl.DataFrame]:
    with members_of(file) as members:
        if not members:
            raise UnknownKindError("it is a zip that holds no files. Check the path.")
        files = without_copies(in_reading_order(members))
        plan = _plan(files, set(), replace(options, skip_unknown=False))
        for member, its_options in plan:
            yield from read_pieces(member, its_options, tally)
            check_odd_flights(plan, tally)


def _at_least_one(pieces: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    empty = True
    for piece in pieces:
        empty = False
        yield piece
    if empty:
        raise UnknownKindError(
            "it has columns but no row with a time. Check that it was saved in full."
        )


def tell_tally(tally: Counter[str]) -> None:
    """Say what was skipped or assumed."""
    lines = [f"{count:,} {words}" for words, count in tally.items() if count]
    for line in lines[:_TOLD_LINES]:
        tell(line)
    if len(lines) > _TOLD_LINES:
        tell(f"and {len(lines) - _TOLD_LINES:,} more such notes")


def plan_files(
    inputs: Iterable[str | os.PathLike[str]], options: ReadOptions
) -> list[tuple[Path, ReadOptions]]:
    """Return each file with options that let it be read alone, perhaps on another machine.

    A file found in a folder may be skipped if it holds no tracks. Files that have only times
    of day are taken to follow one another, and each is given its own first date.
    """
    named = list(map(Path, inputs))
    return _plan(list_files(named), set(named), options)


def _plan(
    files: list[Listed], strict: set[Path], options: ReadOptions
) -> list[tuple[Listed, ReadOptions]]:
    options = replace(options, files=max(options.files, len(files)))
    lenient = replace(options, skip_unknown=True)
    plan = [(file, options if file in strict else lenient) for file in files]
    if files and strict.isdisjoint(files):
        _check_some_tracks(files, options)
    return _with_dates(plan, options.date) if options.date and len(plan) > 1 else plan


def _check_some_tracks(files: Sequence[File], options: ReadOptions) -> None:
    reasons = []
    for file in files:
        try:
            next(read_pieces(file, options, Counter()))
        except InputError as error:
            reasons.append(error)
        else:
            return
    faults = [error for error in reasons if not isinstance(error, UnknownKindError)]
    raise (
        faults[0]
        if faults
        else UnknownKindError(f"No file in the folder holds tracks. {reasons[0]}")
    )


def _with_dates(
    plan: list[tuple[Listed, ReadOptions]], first_day: date
) -> list[tuple[Listed, ReadOptions]]:
    spans = [span for file, options in plan if (span := _dateless_span(file, options))]
    later = dict(zip((span.file for span in spans), days_later(spans), strict=True))
    return [(f, replace(o, date=first_day + timedelta(later.get(f, 0)))) for f, o in plan]


def _dateless_span(file: File, options: ReadOptions) -> Span | None:
    """Return None for a file that has dates of its own, or no reports."""
    try:
        next(read_pieces(file, replace(options, date=None), Counter()), None)
    except NoDateError:
        with naming(file), opened(file) as stream:
            is_table = kind_of(stream) not in (Kind.CAPTURE, Kind.RECORDING)
    else:
        return None
    ends_ns, flights = list[Any](), set[str]()
    for piece in read_pieces(file, replace(options, time_zone=None), Counter()):
        times_ns = piece["timestamp"].dt.epoch("ns")
        # A table may be in any order, and a recording may hold a garbled time.
        ends_ns += [times_ns.min(), times_ns.max()] if is_table else [times_ns[0], times_ns[-1]]
        flights.update(piece.select(pl.coalesce(IDENTITIES).unique().head(2)).to_series())
    if not ends_ns:
        return None
    ends_ns = sorted(ends_ns) if is_table else ends_ns
    return Span(file, ends_ns[0], ends_ns[-1], is_table, len(flights) == 1)
