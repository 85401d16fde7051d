"""Writing results, so that a reader finds the old one or the new one and never half of each."""

import errno
import filecmp
import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tmaflow.errors import InputError
from tmaflow.support.manifest import check_unlisted

_SCRATCH, _DRAFTS, _JOURNAL = ".tmaflow-", ".drafts", "journal.json"
_PAUSES_S = (0, 0.1, 0.5)  # on Windows a reader or a virus scanner holds a file for a moment


@contextmanager
def scratch_in(folder: Path, target: Path) -> Iterator[Path]:
    """Yield a hidden folder in `folder`. If the system refuses, say so of the `target`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Windows cannot delete a file that Polars still maps, which is no reason to fail.
        with tempfile.TemporaryDirectory("", _SCRATCH, folder, True) as scratch:
            yield Path(scratch)
    except OSError as error:
        # A draft is named by where it goes.
        place = Path(*(p for p in target.parts if not (p.startswith(_SCRATCH) or p == _DRAFTS)))
        cause = error.strerror or error
        raise InputError(
            f"{place} cannot be written: {cause}. Choose another place with -o."
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write, which takes the place of `path` in one step if all goes well."""
    with scratch_in(path.parent, path) as scratch:
        draft = scratch / path.name
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        _put(draft, path)


def _put(draft: Path | None, target: Path) -> None:
    """Move a draft onto its target in one step or, with no draft, delete the target."""
    if draft:
        target.parent.mkdir(exist_ok=True)
        if target.is_dir():  # of parts, which have gone
            target.rmdir()
    for pause_s in _PAUSES_S:
        time.sleep(pause_s)
        try:
            draft.replace(target) if draft else target.unlink(missing_ok=True)
        except PermissionError:
            continue
        except OSError as error:
            if not (draft and error.errno == errno.EXDEV):
                raise
            with replacing(target) as beside:  # a link leads to another disk
                shutil.copyfile(draft, beside)
        return
    raise InputError(
        f"{target} cannot be replaced: another program has it open, or it is protected. "
        "Close it, or choose another place with -o."
    )


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, inside `folder`, in which to write what `put_in_place` will move."""
    with scratch_in(folder, folder) as scratch:
        (drafts := scratch / _DRAFTS).mkdir()
        yield drafts


def drafted(drafts: Path) -> list[str]:
    """Return the names of the files that have been written."""
    return sorted(f.relative_to(drafts).as_posix() for f in drafts.rglob("*") if f.is_file())


def put_in_place(drafts: Path, outdated: Iterable[str] = ()) -> None:
    """Move drafts into their folder and delete the `outdated` names: all, or none.

    A journal is written first. After a kill, `undo_interrupted` puts the old files back by it.
    """
    scratch, names = drafts.parent, drafted(drafts)
    folder, gone = scratch.parent, sorted({*outdated} - {*names})
    for name in names:
        with (drafts / name).open("rb+") as written:
            os.fsync(written.fileno())
    kept = {
        name: _kept(folder / name, scratch / str(number), gone)
        for number, name in enumerate(gone + names)
    }
    with replacing(scratch / _JOURNAL) as journal:
        journal.write_text(json.dumps(kept), encoding="utf-8")
    try:
        for name in kept:
            _put(None if name in gone else drafts / name, folder / name)
    except BaseException:
        _undo(scratch)
        raise
    (scratch / _JOURNAL).unlink()


def _undo(scratch: Path) -> None:
    """Put back what a journal lists. If this is cut short in turn, it can be done again."""
    for name, copy in reversed(json.loads((scratch / _JOURNAL).read_bytes()).items()):
        target = scratch.parent / name
        if copy is None and target.is_file():
            _put(None, target)
        elif copy and (scratch / copy).exists() and not _is_unchanged(target, scratch / copy):
            _put(scratch / copy, target)
    (scratch / _JOURNAL).unlink()


def _is_unchanged(target: Path, copy: Path) -> bool:
    return target.is_file() and filecmp.cmp(target, copy, shallow=False)


def was_interrupted(folder: Path) -> bool:
    """Return whether some of a folder's files may be new, and others old."""
    return any(folder.glob(f"{_SCRATCH}*/{_JOURNAL}"))


def undo_interrupted(folder: Path) -> None:
    """Leave a folder as it was before a run that was killed. No other may be writing to it."""
    for drafts in [*folder.glob(f"{_SCRATCH}*/{_DRAFTS}")]:
        if (drafts.parent / _JOURNAL).exists():
            _undo(drafts.parent)
        shutil.rmtree(drafts.parent, ignore_errors=True)


@contextmanager
def replacing_files(folder: Path) -> Iterator[Path]:
    """Yield an empty folder whose files move into `folder` once all are written: all, or none."""
    with drafting(folder) as drafts:
        yield drafts
        for name in drafted(drafts):
            check_unlisted(folder / name)
        put_in_place(drafts)


def _link_or_copy(source: Path, copy: Path) -> None:
    """Give a file a second name. That is safe, since files are replaced and never rewritten."""
    copy.parent.mkdir(exist_ok=True)
    try:
        copy.hardlink_to(source)
    except OSError:  # memory sticks and some network drives have no links
        shutil.copy2(source, copy)


def _kept(target: Path, copy: Path, gone: list[str]) -> str | None:
    """Keep a copy of what is at a target, if anything, by which to put it back. Return its name."""
    if target.is_file():
        _link_or_copy(target, copy)
        return copy.name
    inside = target.iterdir() if target.is_dir() else ()
    if any(f"{target.name}/{each.name}" not in gone for each in inside):
        raise InputError(f"{target} is a folder. Move it, or choose another place with -o.")
    return None


def leave_note(path: Path, facts: dict[str, str]) -> None:
    """Keep `facts` about the file at `path`, which has no room for them, hidden beside it."""
    with replacing(_note_of(path)) as draft:
        draft.write_text(json.dumps(facts | {"bytes": path.stat().st_size}), encoding="utf-8")


def read_note(path: Path) -> dict[str, str]:
    """Return the facts left about the file at `path`, or none if its size has changed since."""
    with suppress(OSError, ValueError):
        match json.loads(_note_of(path).read_bytes()):
            case {"bytes": size, **facts} if size == path.stat().st_size:
                return {str(name): str(fact) for name, fact in facts.items()}
    return {}


def _note_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.tmaflow")


def check_folder(folder: Path) -> None:
    """Refuse, before any work is done, an output folder that cannot be written."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    with scratch_in(existing, folder):
        pass


def is_same_file(one: Path, other: Path) -> bool:
    """Tell whether `one` and `other` are one file, however they are spelled or linked."""
    try:
        return one.samefile(other)
    except OSError:
        return one.resolve() == other.resolve()
