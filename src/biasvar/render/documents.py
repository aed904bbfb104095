"""Finds the document of a result."""

from biasvar.diagnosis.summary import Summary
from biasvar.render.document import Document
from biasvar.render.pages.diagnosis import diagnosis_document
from biasvar.results import Result


def document_of(result: Result) -> Document:
    """Return what a result has to say."""
    assert isinstance(result, Summary)
    return diagnosis_document(result)
