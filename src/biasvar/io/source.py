"""The bytes of a file or of standard input, out of any archive, and their text."""

import bz2
import gzip
import io
import lzma
import re
import sys
import tarfile
import zipfile
import zlib
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import IO, Any

import chardet

from biasvar.exceptions import InputError, suggest
from biasvar.io.options import MAX_BYTES
from biasvar.words import option, quoted

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251", "gb18030", "cp932", "cp949"]
_PRIOR, _FAINT = {"utf-8": 100.0, "cp1252": 1.5}, 0.01
"""Tables hold few words, so scores often tie or are all faint. The commoner encoding then wins."""

_PADDING = b"\0\x1a"
_COMPRESSED: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh\d1AY": bz2, rb"\xfd7zXZ": lzma}
_NOT_DATA = re.compile(r"(?i)(^|/)(\.[^/.]|__MACOSX|readme|licen[cs]e)|\.(md|names|pdf)$")
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, tarfile.TarError)


def source_name(path: str | PathLike[str]) -> str:
    """Return what messages call the file."""
    if not isinstance(path, str | PathLike):
        raise InputError(f"Expected the path of a file, not a {type(path).__name__}.")
    return "standard input" if str(path) == "-" else Path(path).name or str(path)


def read_bytes(path: str | PathLike[str]) -> bytes:
    """Return the unpacked content of a local file, or of standard input for "-"."""
    name = source_name(path)
    try:
        content = sys.stdin.buffer.read() if str(path) == "-" else _read_file(local_path(path))
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.") from error
    try:
        for _ in range(3):  # Enough for a compressed file in a compressed archive.
            if (stream := _packed_file(content, name)) is None:
                break
            unpacked = io.BytesIO()
            while block := stream.read(1 << 24):
                unpacked.write(block)
                check_length(unpacked.tell(), name)
            content = unpacked.getvalue()
    except (*_DAMAGE, zipfile.BadZipFile) as error:
        raise InputError(
            f"{name} is a damaged or locked archive or workbook ({error}). Fetch it again."
        ) from error
    return content


def local_path(path: str | PathLike[str]) -> Path:
    """Return the path with the home folder in place of a leading ~."""
    return Path(path).expanduser() if Path(path).parts[:1] == ("~",) else Path(path)


def check_length(size: int, name: str) -> None:
    """Refuse more bytes than the limit."""
    if size > MAX_BYTES:
        raise InputError(f"{name} holds over {MAX_BYTES:,} bytes, the limit. Save a part of it.")


def decode(content: bytes, name: str, encoding: str | None) -> tuple[bytes, list[str]]:
    """Return text as UTF-8 with line feeds, and a note if it was found in another encoding."""
    plain, notes = content.isascii(), []
    if encoding is None:
        # Plain ASCII and repeats say nothing about the encoding, and would drown what does.
        telling = (line for line in io.BytesIO(b"" if plain else content) if not line.isascii())
        distinct = {line.translate(None, b"0123456789"): line for line in islice(telling, 1000)}
        sample = b"".join(distinct.values()) or content[:1000].rstrip(_PADDING)
        guesses = chardet.detect_all(
            sample, ignore_threshold=True, include_encodings=ENCODINGS, compat_names=False
        )
        scores = {"cp1252": 0.0} | {guess["encoding"]: guess["confidence"] for guess in guesses}
        encoding = max(scores, key=lambda one: (scores[one] + _FAINT) * _PRIOR.get(str(one), 1))
        if encoding is None:
            raise InputError(
                f"{name} cannot be read as text, Parquet or a workbook. "
                f"If it is text, name its encoding with {option('encoding')}."
            )
        if not plain and not encoding.startswith("utf-8"):
            _refuse_damaged_utf8(content, name)
            notes = [f"Read the text as {encoding}. If it looks wrong, pass {option('encoding')}."]
    if not plain or encoding not in ("utf-8", "cp1252"):
        content = _as_text(content, name, encoding).replace("\ufeff", "").encode()
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content.rstrip(_PADDING), notes


def _as_text(content: bytes, name: str, encoding: str) -> str:
    try:
        return content.decode(encoding)
    except LookupError as error:
        raise InputError(f"{encoding!r} is not an encoding. Try 'utf-8' or 'cp1252'.") from error
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"Line {line:,} of {name} has a byte that is not {encoding}. Correct the line, or "
            f"name the file's encoding with {option('encoding')}."
        ) from error


def _refuse_damaged_utf8(content: bytes, name: str) -> None:
    """Name the bad byte in a file that is otherwise UTF-8: any other encoding would garble it."""
    valid = content.decode("utf-8", "ignore")
    if len(valid) - len(valid.encode("ascii", "ignore")) > len(content) - len(valid.encode()):
        _as_text(content, name, "utf-8")


def _read_file(path: Path) -> bytes:
    if not path.exists():
        beside = [p.name for p in path.parent.iterdir()] if path.parent.is_dir() else []
        hint = suggest(path.name, sorted(beside)) if beside else "Give the path of a local file."
        raise InputError(f"There is no file {str(path)!r}. {hint}")
    check_length(path.stat().st_size, path.name)
    return path.read_bytes()


def _packed_file(content: bytes, name: str) -> IO[bytes] | None:
    """Open the file that compressed bytes or an archive hold. A workbook is no archive."""
    for signature, module in _COMPRESSED.items():
        if re.match(signature, content):
            return module.open(io.BytesIO(content))
    if content.startswith(b"PK\x03\x04"):
        zipped = zipfile.ZipFile(io.BytesIO(content))
        if not {"[Content_Types].xml", "mimetype"} & set(zipped.namelist()):
            return zipped.open(_data_file([n for n in zipped.namelist() if n[-1:] != "/"], name))
    elif content[257:263] in (b"ustar\0", b"ustar "):
        tar = tarfile.TarFile(fileobj=io.BytesIO(content))
        return tar.extractfile(_data_file([m.name for m in tar if m.isfile()], name))
    return None


def _data_file(members: list[str], name: str) -> str:
    files = [member for member in members if not _NOT_DATA.search(member)] or members
    if len(files) != 1:
        raise InputError(
            f"{name} holds {quoted(files, 8) or 'no file'}. Unpack it and name the one to read."
        )
    return files[0]
