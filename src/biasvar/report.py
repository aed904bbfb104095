"""The report that `diagnose` and `improve` return."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from biasvar import saving
from biasvar.exceptions import InputError
from biasvar.render.document import document_of
from biasvar.summary import Summary


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report(Summary):
    """A diagnosis. It prints as text, shows as a page in notebooks, and can be saved.

    Attributes
    ----------
    best_model
        From `improve`, the best model that was tried, unfitted. It is not saved.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sklearn.linear_model import LinearRegression
    >>> from biasvar import diagnose, lab
    >>> report = diagnose(LinearRegression(), *lab.world("sine").sample(300), noise=0.09)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     report.save(pathlib.Path(folder, "report.json"))
    ...     print(Report.load(pathlib.Path(folder, "report.json")).verdict)
    underfit
    """

    best_model: Any = None

    def save(self, path: saving.FilePath) -> None:
        """Write an offline page (.html), Markdown (.md), or JSON for `load` (.json)."""
        saving.save(self, path)

    @classmethod
    def load(cls, path: saving.FilePath) -> Self:
        """Read a report that was saved as JSON. Nothing in the file is run or unpickled."""
        from biasvar.serialization import from_json

        try:
            content = Path(path).expanduser().read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.") from error
        return from_json(content, cls, Path(path).name)

    def __repr__(self) -> str:
        from biasvar.render.terminal import as_text

        return as_text(document_of(self))
