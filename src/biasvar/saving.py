"""Writes results to files: whole or not at all, and never over an input."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

from biasvar.estimate import Result
from biasvar.exceptions import InputError

FilePath: TypeAlias = str | os.PathLike[str]
FORMATS = (".html", ".json", ".md")


def save(result: Result, path: FilePath) -> None:
    """Write a result as a page, JSON or Markdown, as the file's extension says.

    Examples
    --------
    >>> from biasvar import Estimate
    >>> save(Estimate(2, 1, 3), "a.txt")
    Traceback (most recent call last):
    biasvar.exceptions.InputError: Cannot write 'a.txt': its name must end in .html or .json or .md.
    """
    check_output(path)
    match Path(path).suffix.lower():
        case ".json":
            from biasvar.serialization import to_json

            write(to_json(result), path)
        case ".md":
            from biasvar.render.markdown import as_markdown

            write(as_markdown(result), path)
        case _:
            from biasvar.render.html import as_html

            write(as_html(result), path)


def check_output(
    path: FilePath, inputs: Iterable[FilePath | None] = (), formats: tuple[str, ...] = FORMATS
) -> None:
    """Refuse a path that could not be written, or that is one of the `inputs`."""
    with _scratch_beside(path) as (target, _):
        if target.exists() and any(_is_same(target, source) for source in inputs if source):
            raise _refusal(path, "it is an input. Choose another name")
        if Path(path).suffix.lower() not in formats:
            raise _refusal(path, f"its name must end in {' or '.join(formats)}")
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise _refusal(path, "it is a folder or is read-only. Choose another name")


def write(text: str, path: FilePath) -> None:
    """Replace a file in one step, so that a reader never sees half of it."""
    with _scratch_beside(path) as (target, scratch):
        scratch.write_text(text, encoding="utf-8", errors="replace")
        if target.exists():
            _copy_permissions(target, scratch)
        scratch.replace(target)


def _copy_permissions(old: Path, new: Path) -> None:
    """Copy the group, the mode and any access list, as far as the file system has them."""
    with suppress(OSError, AttributeError):  # Windows has no chown
        os.chown(new, -1, old.stat().st_gid)
    with suppress(OSError):
        shutil.copystat(old, new)
        new.touch()


@contextmanager
def _scratch_beside(path: FilePath) -> Iterator[tuple[Path, Path]]:
    """Yield the target and a scratch path. A temporary file would be private, so use a folder."""
    try:
        target = Path(os.path.realpath(Path(path).expanduser()))
        with TemporaryDirectory(prefix=".biasvar-", dir=target.parent) as folder:
            yield target, Path(folder, target.name)
    except FileNotFoundError as error:
        raise _refusal(path, "its folder does not exist. Create it first") from error
    except OSError as error:
        raise _refusal(path, f"{error.strerror}. Choose another place") from error


def _is_same(target: Path, source: FilePath) -> bool:
    return Path(source).expanduser().exists() and target.samefile(Path(source).expanduser())


def _refusal(path: FilePath, why: str) -> InputError:
    return InputError(f"Cannot write {os.fspath(path)!r}: {why}.")
