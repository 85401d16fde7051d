"""Small tables that come beside the traffic, read whole and with the same tolerance."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from tmaflow.errors import InputError
from tmaflow.sources.inputs import tell_tally
from tmaflow.sources.kinds import as_table, naming
from tmaflow.sources.options import ReadOptions
from tmaflow.sources.streams import opened
from tmaflow.sources.tables.columns import Layout, Names, find_layout, listed
from tmaflow.sources.tables.table import frame_table


class SideTable(NamedTuple):
    cells: dict[str, pl.Series]  # by our names
    layout: Layout
    decimal_comma: bool
    protected: bool
    tally: Counter[str]


@contextmanager
def side_table(
    source: Any, names: Names, needed: Sequence[Sequence[str]], options: ReadOptions
) -> Iterator[SideTable]:
    """Read a file or frame that has a column of each `needed` group. Messages will name it.

    The names and units of columns in `options` are those of the reports, and do not apply.
    """
    options = replace(options, columns={}, units={})
    tally: Counter[str] = Counter()
    is_file = isinstance(source, str | os.PathLike)
    name = source if is_file else "The frame"
    with naming(name), ExitStack() as stack:
        if is_file:
            table = as_table(stack.enter_context(opened(Path(source))), names, options, tally)
        else:
            table = frame_table(source)
        layout = find_layout(table.headers, names, options)
        for group in needed:
            if layout.columns.keys().isdisjoint(group):
                raise InputError(
                    f"it has no column of {' or '.join(group)} among {listed(table.headers)}. "
                    "Rename yours."
                )
        if not (pieces := [piece for piece in table.pieces(layout) if len(piece)]):
            raise InputError("it has columns but no rows. Check that it was saved in full.")
        layout = find_layout(table.headers, names, options)  # JSON may have brought more
        parts = ({column: p[header] for column, header in layout.columns.items()} for p in pieces)
        whole = pl.concat(map(pl.DataFrame, parts), how="vertical_relaxed")
        cells = {column: whole[column].alias(header) for column, header in layout.columns.items()}
        yield SideTable(cells, layout, table.decimal_comma(layout), table.protected, tally)
    tell_tally(Counter({f"{words}, in {name}": count for words, count in tally.items()}))
