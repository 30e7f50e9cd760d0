"""A write either happens whole or leaves the old file as it was."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from fuzzymodels.common.errors import InputError

FilePath = str | PathLike[str]


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Give a scratch path of the same name. What is written to it, or beside it, moves into place on success."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is not an ordinary file.")
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".fuzzymodels-") as scratch:
            yield Path(scratch, target.name)
            if target.exists():
                shutil.copymode(target, Path(scratch, target.name))
            for written in Path(scratch).iterdir():
                written.replace(target.with_name(written.name))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
