"""The figures on flows in docs/accuracy.md, from real traffic.

Run as `TMAFLOW_DATA=FOLDER python benchmarks/flow_accuracy.py [TABLE...]`, where a table is
`methods`, `as_published`, `steadiness`, `profiles` or `changes`.
"""

import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import shapely
from inputs import real
from sklearn.metrics import adjusted_rand_score

import tmaflow
from tmaflow.evaluation.flows import try_methods
from tmaflow.flights.features import CLIMB, SPEED, features
from tmaflow.flows.profiles import Profiles
from tmaflow.flows.published import train_on_flights
from tmaflow.flows.shapes import shapes_of
from tmaflow.sources.attributes import read_labels
from tmaflow.support.sampling import evenly
from tmaflow.tracks import Z
from tmaflow.units import NM

SETS = {
    "san_francisco": ("KSFO", "40nm"),
    "barcelona": ("LEBL", "42km"),
    "hong_kong": ("VHHH", "120km"),
}
MAIN_SHARE, SAME_FLOW = 0.03, 0.75  # of its movement; and the overlap of two flows' flights
PLANTED_SHARE, PLANTINGS = 0.03, 600


@cache
def reports(name: str) -> pl.DataFrame:
    return pl.read_parquet(real(f"tracks/{name}.parquet"))


def mine(name: str, tracks: pl.DataFrame | None = None, **more: object) -> tmaflow.Study:
    airport, radius = SETS[name]
    options = {"radius": radius} | more
    return tmaflow.mine(reports(name) if tracks is None else tracks, airport, **options)


whole = cache(mine)


def agreement(name: str, study: tmaflow.Study) -> str:
    """A labelled flight without a flow is a cluster of its own."""
    labels = pl.read_csv(real(f"tracks/{name}.labels.csv"), infer_schema=False)
    flows = study.flights.select("flight_id", pl.col("flow").fill_null(pl.col("flight_id")))
    known = labels.drop_nulls("label").join(flows, "flight_id")
    parts = known.partition_by("movement") if "movement" in known else [known]
    return ", ".join(
        f"{part['movement'][0] + 's ' if len(parts) > 1 else ''}"
        f"{adjusted_rand_score(part['label'], part['flow']):.3f}"
        for part in parts
    )


def second_way_share(tracks: np.ndarray, centre: np.ndarray) -> float:
    """The share of a flow's tracks on a second way: a twentieth of them, and 12 at least, within
    0.5 NM of one for 5 NM, over 2 NM from the centre line, with a quarter as many halfway there."""
    lines, line = shapely.linestrings(tracks[:, :, :2]), shapely.LineString(centre[:, :2])
    tree, hidden = shapely.STRtree(lines), np.zeros(len(lines), bool)

    def passing(places: np.ndarray) -> np.ndarray:
        near = np.zeros((len(places), len(lines)), bool)
        near[tuple(tree.query(places, "dwithin", 0.5 * NM))] = True
        return near

    for track in lines:
        marks = shapely.line_interpolate_point(track, np.arange(0, track.length, 1.25 * NM))
        links = shapely.shortest_line(marks, line)
        far = np.convolve(shapely.length(links) > 2 * NM, np.ones(5), "valid") == 5
        for first in np.flatnonzero(far)[::2]:
            together = passing(marks[first : first + 5]).all(axis=0)
            if together.sum() >= max(12, len(lines) / 20) and not hidden[together].all():
                halfway = passing(shapely.centroid(links[first : first + 5])).sum(axis=1)
                hidden |= together & (np.median(halfway) <= together.sum() / 4)
    return hidden.mean()


def on_second_ways(flights: np.ndarray, flow: np.ndarray, radius_m: float) -> float:
    """The share of all flights that their flow hides, judged on up to 300 of each flow."""
    centres, hidden = shapes_of(flights, flow, flow >= 0, radius_m).centres, 0.0
    for k, centre in enumerate(centres):
        own = flights[flow == k]
        hidden += len(own) * second_way_share(own[evenly(len(own), 300)], centre)
    return round(hidden / len(flow), 3)


def methods() -> None:
    """Each method against the labels, and how many flights it leaves on a second way."""
    for name in SETS:
        study = whole(name)
        print(f"{name}: auto on all flights, {len(study.flows.names)} flows in ", end="")
        print(f"{len(study.flows.families.names)} families, ARI {agreement(name, study)}")
        trial = try_methods(study, read_labels(real(f"tracks/{name}.labels.csv")))
        radius_m = study.settings.radius_m
        hidden = [on_second_ways(trial.features, run.flow, radius_m) for run in trial.runs]
        print(trial.table().drop("seconds").with_columns(second_ways=pl.Series(hidden)))


def as_published() -> None:
    """The paper's methods with its own repair and scaling."""
    for name in SETS:
        labels = read_labels(real(f"tracks/{name}.labels.csv"))
        trial = try_methods(mine(name, repair="published"), labels, "column")
        print(name, trial.table().drop("seconds")[1:])


def halves(name: str) -> list[pl.DataFrame]:
    """Alternate days; where there are fewer than four, alternate hours."""
    first = pl.col("timestamp").min().over("flight_id")
    by_day = reports(name).select(first.dt.date().n_unique()).item() >= 4
    part = (first.dt.ordinal_day() if by_day else first.dt.hour()) % 2
    return [reports(name).filter(part == k) for k in range(2)]


def steadiness() -> None:
    """Half of the traffic, ten times the traffic, and a radius beyond the coverage."""
    for name in SETS:
        everything = whole(name).movements.table.select("flight_id", "movement", main="flow")
        is_main = pl.len().over("main") >= MAIN_SHARE * pl.len().over("movement")
        main = everything.filter(is_main)["main"].drop_nulls().unique()
        for half in halves(name):
            both = mine(name, half).movements.table.join(everything, "flight_id")
            both = both.drop_nulls(["flow", "main"])
            shared = pl.len().over("flow", "main")
            overlap = shared / (pl.len().over("flow") + pl.len().over("main") - shared)
            found = main.is_in(both.filter(overlap >= SAME_FLOW)["main"].implode())
            alike = adjusted_rand_score(both["main"], both["flow"])
            print(f"{name}, half: {found.sum()} of {len(main)} main flows, ARI to all {alike:.2f}")
    for jitter_m in 50, 200, 500:
        copies = mine("barcelona", jittered(reports("barcelona"), 10, jitter_m))
        print(f"barcelona, ten copies {jitter_m} m apart: {len(copies.flows.names)} flows")
    wide = mine("barcelona", radius="40nm")
    print(f"barcelona, 40 NM: {len(wide.flows.names)} flows, ARI {agreement('barcelona', wide)}")


def jittered(tracks: pl.DataFrame, copies: int, jitter_m: float) -> pl.DataFrame:
    """Copies a day apart, in which each flight is moved whole, by less as it nears the runway."""
    random, flight = np.random.default_rng(0), tracks["flight_id"].rank("dense").to_numpy() - 1
    aloft = (pl.col("altitude") / 3000).clip(0, 1).fill_null(1)

    def moved(name: str) -> pl.Expr:
        degrees = random.normal(0, jitter_m / 111e3, flight.max() + 1)[flight]
        return pl.col(name) + aloft * pl.Series(degrees)

    return pl.concat(
        tracks.with_columns(
            *map(moved, ("latitude", "longitude")),
            pl.col("timestamp") + pl.duration(days=day),
            pl.col("flight_id") + f"-{day}",
        )
        for day in range(copies)
    )


def planted(flight: np.ndarray, landing: bool, kind: str) -> np.ndarray:
    """Return a flight's features with the same ground track and another profile."""
    outwards, way = (flight[::-1] if landing else flight).copy(), np.linspace(0, 1, len(flight))
    if kind == "odd speed":
        outwards[:, SPEED] *= 1 + (0.3 if flight[0, 0] % 2 < 1 else -0.3) * (way / 0.2).clip(max=1)
    else:  # an early descent enters at the usual height
        kept = 1 - 0.45 * (np.sqrt(np.sin(np.pi * way).clip(0)) if landing else np.ones_like(way))
        before = np.gradient(outwards[:, Z])
        outwards[:, Z] = outwards[0, Z] + kept * (outwards[:, Z] - outwards[0, Z])
        per_point = np.median(outwards[:, CLIMB]) / np.median(before)
        outwards[:, CLIMB] += per_point * (np.gradient(outwards[:, Z]) - before)
    return outwards[::-1] if landing else outwards


def profiles() -> None:
    """Planted flights that each detector finds, when it may flag 1% of the others."""
    for name in SETS:
        study = whole(name)
        flow, strain = study.flows.known.nearest(study.movements)
        flow, landing = np.where(strain <= 1, flow, -1), study.movements.arriving
        judged = np.flatnonzero((flow >= 0) & (np.bincount(flow + 1)[flow + 1] >= 20))
        count, trials = round(PLANTED_SHARE * len(judged)), []
        for seed in range(min(-(-PLANTINGS // count), 12)):
            flights, kinds = (
                features(study.movements.without_holds()),
                np.full(len(flow), "real", object),
            )
            for k, row in enumerate(np.random.default_rng(seed).choice(judged, count, False)):
                low = "early descent" if landing[row] else "slow climb"
                kinds[row] = ("odd speed", low)[k % 2]
                flights[row] = planted(flights[row], landing[row], kinds[row])
            trial = {"kind": kinds.tolist(), "flow": flow}
            lands = np.bincount(flow + 1, landing)[1:] > 0
            trial["band"] = Profiles.of(flights, flow, lands).scores(flights, flow, lands)
            trial["ofae"] = train_on_flights(flights, study.settings.radius_m, "feature").scores(
                flights
            )
            # A rare flow reconstructs badly as a whole, so OFAE is tried against each flow too.
            by_flow = pl.col("ofae") / pl.col("ofae").median().over("flow")
            trials.append(pl.DataFrame(trial)[judged].with_columns(ofae_by_flow=by_flow))
        scores, detectors = pl.concat(trials), pl.col("band", "ofae", "ofae_by_flow")
        caught = detectors > detectors.filter(pl.col("kind") == "real").quantile(0.99)
        table = scores.select("kind", caught, band_as_set=pl.col("band") > 1).group_by("kind")
        print(name, table.agg(pl.all().mean().round(3), pl.len()).sort("kind"))


def changes() -> None:
    """What `--model` says of tracks that were moved, and of two halves of the same traffic."""
    later = pl.col("timestamp").dt.offset_by("364d")  # periods that overlap are not compared
    with tempfile.TemporaryDirectory() as folder:
        whole("barcelona").flows.known.save(Path(folder))
        aloft = ((pl.col("altitude") - 1000) / 2000).clip(0, 1).fill_null(1)
        moved = reports("barcelona").with_columns(
            pl.col("longitude") + aloft * 2 / 60 / np.cos(np.radians(41.3)),
            pl.col("altitude") * 0.85,
            later,
        )
        print("barcelona, 2 NM east once aloft, and 15% lower:")
        print(tmaflow.mine(moved, model=Path(folder)).comparison["flow", "changed"])
        for name in SETS:
            first, second = halves(name)
            mine(name, first).flows.known.save(Path(folder))
            table = tmaflow.mine(second.with_columns(later), model=Path(folder)).comparison
            lows = [column for column in table.columns if column.endswith("_low")]
            holds = pl.concat((table[c] <= 0) & (table[c[:-3] + "high"] >= 0) for c in lows)
            print(f"{name}, half against half: {holds.mean():.0%} of intervals hold 0; ", end="")
            print(f"changed: {table.drop_nulls('changed')['flow', 'changed'].rows()}")


if __name__ == "__main__":
    pl.Config(tbl_formatting="NOTHING", tbl_hide_column_data_types=True)
    pl.Config(tbl_rows=20, tbl_cols=20, tbl_width_chars=160, fmt_str_lengths=90)
    tables = {
        table.__name__: table for table in (methods, as_published, steadiness, profiles, changes)
    }
    for chosen in sys.argv[1:] or tables:
        tables[chosen]()
