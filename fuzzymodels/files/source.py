"""A path, an open file or standard input becomes a sheet, by what the first bytes say."""

import bz2
import gzip
import lzma
import sys
import zipfile
import zlib
from pathlib import Path
from typing import Any

from fuzzymodels.common.errors import InputError
from fuzzymodels.files.delimited import text_sheet
from fuzzymodels.files.parquet import parquet_sheet
from fuzzymodels.files.read_options import ReadOptions
from fuzzymodels.files.sheet import Content, Sheet, binary
from fuzzymodels.files.workbook import workbook_sheet

MAX_BYTES = 2**31  # also for what a file unpacks to
_SIGNATURE_BYTES = 10
_ZIP, _XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_PARQUET = b"PAR1\x15"  # with the first byte of a page, since a column may be named PAR1
_BZIP2 = tuple(b"BZh%d1AY&SY" % level for level in range(1, 10))
_UNPACKERS: dict[Any, Any] = {b"\x1f\x8b": gzip.open, _BZIP2: bz2.open, b"\xfd7zXZ": lzma.open}
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "mimetype"}  # of Excel's formats, and of ods
_DAMAGED = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def open_sheet(source: Any, options: ReadOptions) -> Sheet:
    try:
        content = _content(source)
        signature = _signature(content)
    except OSError as error:
        raise InputError(f"Cannot read the file: {error.strerror}.") from None
    except UnicodeError as error:
        raise InputError(f"The file was opened with the wrong encoding: {error}.") from None
    try:
        unpacked = _unpacked(content, signature)
    except _DAMAGED as error:
        raise InputError(f"The file is not a readable workbook or compressed table: {error}") from None
    if unpacked is not None:
        content, signature = unpacked, _signature(unpacked)
    if signature.startswith(_PARQUET):
        return parquet_sheet(content)
    if signature.startswith((_ZIP, _XLS)):
        if unpacked is not None:
            raise InputError("The file holds a workbook or another archive. Unpack it first.")
        return workbook_sheet(content, options, is_xls=signature.startswith(_XLS))
    return text_sheet(content, options)


def _content(source: Any) -> Content:
    if hasattr(source, "read") or source == "-":
        return _limited(sys.stdin.buffer if source == "-" else source)
    path = Path(source)
    if path.is_file():
        _check_size(path.stat().st_size)
        return path.resolve()
    with path.open("rb") as pipe:
        return _limited(pipe)


def _signature(content: Content) -> bytes:
    with binary(content) as file:
        return file.read(_SIGNATURE_BYTES)


def _unpacked(content: Content, signature: bytes) -> bytes | None:
    """Return the file inside a compressed one, and None for any other, a workbook included."""
    for start, unpack in _UNPACKERS.items():
        if signature.startswith(start):
            with binary(content) as packed, unpack(packed) as file:
                return _limited(file)
    if not signature.startswith(_ZIP):
        return None
    with binary(content) as packed, zipfile.ZipFile(packed) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()))
        if _WORKBOOK_MEMBERS & set(archive.namelist()):
            return None
        members = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        if len(members) != 1:
            raise InputError(f"The archive holds {len(members)} files, not one table. Unpack it first.")
        return archive.read(members[0])


def _limited(file: Any) -> bytes:
    read = file.read(MAX_BYTES + 1)
    content: bytes = read.encode() if isinstance(read, str) else read
    _check_size(len(content))
    return content


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"The file, or what it unpacks to, is larger than the limit of {MAX_BYTES / 2**30:g} GiB.")
