"""Keeping a saved model from being lost to another run."""

from contextlib import AbstractContextManager, suppress
from pathlib import Path

from tmaflow.errors import InputError
from tmaflow.intent.storage import FILE_NAME
from tmaflow.support.archive import locate
from tmaflow.support.locking import sole_writer


def learning_into(model: Path) -> AbstractContextManager[None]:
    """Hold a `model` against other writers, whether its file, its folder or its study is named."""
    with suppress(InputError):
        model = locate(model, FILE_NAME).parent
    return sole_writer(model)


def replacing_model(folder: Path) -> AbstractContextManager[None]:
    """Hold the model in `folder` while a study takes its place."""
    return sole_writer(folder)
