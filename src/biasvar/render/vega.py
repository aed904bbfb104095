"""Runs Vega in a child process, so that drawing cannot end the process that holds a result.

vl-convert starts a JavaScript engine, which aborts under a limit on address space. This file is
also the child's script, and so imports nothing from biasvar.
"""

import json
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

TIMEOUT_SECONDS = 120


def to_svgs(specifications: Sequence[dict[str, Any]]) -> list[str | None]:
    """Draw Vega-Lite specifications. One that could not be drawn is None."""
    return _call("vegalite_to_svg", specifications) if specifications else []


@cache
def script() -> str | None:
    """Return Vega as a script that draws in the reader's browser. Making it needs no engine."""
    return _call("javascript_bundle", ["window.vegaEmbed = vegaEmbed;"])[0]


def _call(function: str, arguments: Sequence[Any]) -> list[str | None]:
    """Call a function of vl-convert on each argument, and keep what came before any crash."""
    lines = []
    with suppress(OSError, subprocess.TimeoutExpired):
        child = subprocess.run(
            [sys.executable, "-P", __file__, function],
            input=json.dumps(arguments).encode(),
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
        )
        lines = child.stdout.split(b"\n")[:-1]
    return [*map(json.loads, lines), *[None] * (len(arguments) - len(lines))]


def _serve(function: str) -> None:
    import vl_convert

    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for argument in json.load(sys.stdin):
        try:
            answer = getattr(vl_convert, function)(argument)
        except ValueError:
            answer = None
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    _serve(sys.argv[1])
