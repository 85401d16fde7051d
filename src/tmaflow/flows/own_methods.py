"""Flows by a method of the user's own: a scikit-learn clusterer, or labels."""

from collections.abc import Mapping, Sized
from typing import Any

import numpy as np
import polars as pl

from tmaflow.errors import InputError
from tmaflow.flows.dtw import dtw_matrix
from tmaflow.flows.published import check_size
from tmaflow.settings import OWN_METHOD
from tmaflow.support.arrays import Floats, Ints
from tmaflow.tracks import Z
from tmaflow.units import NM

_KINDS = (
    "Give a method's name, a scikit-learn clusterer, or labels: a mapping from flight_id, a table "
    "with `flight_id` and `label`, or one label for each row of `study.features`."
)


def named_or_own(method: Any) -> tuple[str, Any]:
    """Return the name that `Settings` has for a `method`, and the method if it is the user's."""
    if isinstance(method, type):
        raise InputError(f"Give method={method.__name__}(), with its brackets.")
    if isinstance(method, str) and method != OWN_METHOD:
        return method, None
    if isinstance(method, str) or not (hasattr(method, "fit_predict") or isinstance(method, Sized)):
        raise InputError(f"{method!r} cannot find flows. {_KINDS}")
    return OWN_METHOD, method


def own_labels(method: Any, table: pl.DataFrame, flights: Floats) -> tuple[Ints, list[str] | None]:
    """Return a number for each flight, -1 for none, and what each stands for if labels are text.

    `table` and `flights` are the usable movements and their features. `method` is as in `mine`.
    """
    if hasattr(method, "fit_predict"):
        labels = pl.Series(_clustered(method, flights[:, :, : Z + 1] / NM))
    else:
        labels = _in_order(method, table["flight_id"])
    if labels.dtype.is_numeric():
        labels = labels.cast(pl.Float64).fill_nan(None)
        labels, words = labels.set(labels < 0, None), None
    else:
        labels = labels.cast(pl.String).str.strip_chars().replace("", None)
        words = labels.drop_nulls().unique().sort().to_list()
    return labels.rank("dense").fill_null(0).to_numpy().astype(np.int64) - 1, words


def _clustered(clusterer: Any, tracks_nm: Floats) -> Ints:
    from sklearn.base import clone

    if not len(tracks_nm):
        return np.empty(0, int)
    metric = getattr(clusterer, "metric", None)
    samples = tracks_nm if metric == "dtw" else tracks_nm.reshape(len(tracks_nm), -1)
    if metric in ("dtw", "precomputed"):
        check_size(type(clusterer).__name__, len(tracks_nm))
        samples = dtw_matrix(tracks_nm) if metric == "precomputed" else samples
    try:
        return np.asarray(clone(clusterer, safe=False).fit_predict(samples.astype(float)))
    except ValueError as error:
        name = type(clusterer).__name__
        raise InputError(f"{name} cannot cluster {len(samples):,} flights: {error}") from error


def _in_order(labels: Any, ids: pl.Series) -> pl.Series:
    if hasattr(labels, "columns"):
        if not {"flight_id", "label"} <= set(labels.columns):
            raise InputError(f"The table of labels lacks `flight_id` or `label`. {_KINDS}")
        pairs = list(zip(labels["flight_id"], labels["label"], strict=True))
    elif isinstance(labels, Mapping) or getattr(getattr(labels, "index", 0), "name", 0) == ids.name:
        pairs = list(labels.items())
    elif len(labels) == len(ids) and np.ndim(labels) == 1:
        pairs = list(zip(ids, labels, strict=True))
    else:
        raise InputError(f"There are {len(labels):,} labels for {len(ids):,} flights. {_KINDS}")
    by_id: dict[str, Any] = {}
    for key, label in pairs:
        missing = label is None or str(label) in ("nan", "<NA>")
        plain = None if missing else label.item() if isinstance(label, np.generic) else label
        if by_id.setdefault(str(key), plain) != plain:
            raise InputError(f"Flight {key} has two labels: {by_id[str(key)]!r} and {plain!r}.")
    if len(ids) and by_id.keys().isdisjoint(ids):
        raise InputError(f"No label is for a usable flight. Their ids look like {ids[0]!r}.")
    return pl.Series([by_id.get(flight) for flight in ids], strict=False)
