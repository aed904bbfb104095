"""The bytes of a file or of standard input, and their text."""

import gzip
import io
import math
import sys
import zlib
from os import PathLike
from pathlib import Path

from charset_normalizer import from_bytes

from biasvar.exceptions import InputError, suggest
from biasvar.io.options import MAX_BYTES, option

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
"""In order of preference. Ranked by how natural they look, a short UTF-8 file can lose."""


def source_name(path: str | PathLike[str]) -> str:
    """Return what messages call the file."""
    if not isinstance(path, str | PathLike):
        raise InputError(f"Expected the path of a file, not a {type(path).__name__}.")
    return "standard input" if str(path) == "-" else Path(path).name or str(path)


def read_bytes(path: str | PathLike[str]) -> bytes:
    """Return the content of a local file, or of standard input for "-", without its gzip."""
    name = source_name(path)
    try:
        content = sys.stdin.buffer.read() if str(path) == "-" else _read_file(Path(path))
        return _unzip(content, name) if content.startswith(b"\x1f\x8b") else content
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{name} is a damaged gzip file ({error}). Fetch it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.") from error


def text_stream(content: bytes, name: str, encoding: str | None) -> io.TextIOWrapper:
    """Open the bytes as text, in the given encoding or else the one that they seem to have."""
    if encoding is None:
        # All of an ASCII file says no more than its start, and looking costs two copies.
        evidence = content[:65536] if content.isascii() else content
        matches = from_bytes(evidence, cp_isolation=ENCODINGS, threshold=math.inf)
        if not matches:
            raise not_text(name)
        encoding = min((match.encoding for match in matches), key=ENCODINGS.index)
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding)
    except LookupError as error:
        raise InputError(f"{encoding!r} is not an encoding. Try 'utf-8' or 'cp1252'.") from error


def not_text(name: str) -> InputError:
    """Return the error for bytes that do not decode."""
    return InputError(
        f"{name} cannot be read as text, Parquet or a workbook. "
        f"If it is text, name its encoding with {option('encoding')}."
    )


def _read_file(path: Path) -> bytes:
    path = path.expanduser() if path.parts[:1] == ("~",) else path
    if not path.exists():
        beside = [p.name for p in path.parent.iterdir()] if path.parent.is_dir() else []
        hint = suggest(path.name, sorted(beside)) if beside else "Give the path of a local file."
        raise InputError(f"There is no file {str(path)!r}. {hint}")
    _check_length(path.stat().st_size, path.name)
    return path.read_bytes()


def _unzip(content: bytes, name: str) -> bytes:
    unzipped = io.BytesIO()
    with gzip.open(io.BytesIO(content)) as stream:
        while block := stream.read(1 << 24):
            unzipped.write(block)
            _check_length(unzipped.tell(), name)
    return unzipped.getvalue()


def _check_length(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{name} holds over {MAX_BYTES:,} bytes, the limit. Save a part of it.")
