"""The list of the files that a study wrote. It replaces or deletes those, and no others."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tmaflow.errors import InputError

MANIFEST = "manifest.json"
TRACKS, OTHER_TRACKS = "tracks.parquet", "other_tracks.parquet"
RESULT_MARKS = ("summary.json", "flights.csv")  # a folder that has both holds a study

# A study from before there were lists wrote these, and perhaps the two that were asked for.
_UNLISTED = """
    asma.csv configurations.csv corridors.csv decision.csv events.csv families.csv flights.csv
    flow_use.csv flows.csv flows.geojson flows.kml hours.csv indicators.csv mode_flows.csv
    mode_periods.csv modes.csv other_tracks.parquet outliers.csv profiles.csv report.html routes.csv
    routes.geojson routes.kml runway_use.csv spacing.csv study.npz summary.json throughput.csv
    tracks.parquet users.csv model/model.npz model/flows.npz model/asma.npz
"""


class Manifest(NamedTuple):
    """`files` has each name, with the digest of a fact and None for what is derived or may learn.

    `additions` has a mark for each time that the study was added to.
    """

    files: dict[str, str | None]
    additions: list[str]

    def write(self, folder: Path) -> None:
        """Write it into a study's folder."""
        (folder / MANIFEST).write_text(json.dumps(self._asdict(), indent=1), encoding="utf-8")


def read_manifest(folder: Path) -> Manifest:
    """Return the list of a folder, which is empty if no study is there or its list is damaged."""
    if not (folder / MANIFEST).exists():
        is_study = all((folder / name).is_file() for name in (*RESULT_MARKS, TRACKS))
        return Manifest(dict.fromkeys(_UNLISTED.split() if is_study else ()), [])
    with suppress(OSError, ValueError):
        match json.loads((folder / MANIFEST).read_bytes()):
            case {"files": dict(files), "additions": list(additions)}:
                # An edited list must not lead out of the folder.
                if not any(Path(name).anchor or ".." in Path(name).parts for name in files):
                    return Manifest(files | {MANIFEST: None}, additions)
    return Manifest({}, [])


def digest(path: Path) -> str:
    """Return what tells a file from any other."""
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def check_unlisted(path: Path) -> None:
    """Refuse an output that would take the place of a study's file, or lie among its tracks."""
    real = path.resolve()
    for folder in real.parents[:2]:
        name, files = real.relative_to(folder).as_posix(), read_manifest(folder).files
        beside_parts = real.parent.suffix == ".parquet" and folder != real.parent and files
        if name in files or beside_parts or any(f.startswith(f"{name}/") for f in files):
            raise InputError(f"{path} belongs to the study in {folder}. Choose another with -o.")
