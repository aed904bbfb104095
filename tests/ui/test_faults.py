"""Nothing that was measured is lost to drawing, or to an output that fails."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import biasvar as bv
from biasvar.render import charts

LADDER = [sys.executable, "-m", "biasvar", "ladder", "--floor=1%", "--train=2%", "--dev=9%"]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and RLIMIT_AS")


@pytest.fixture
def ladder():
    return bv.error_ladder(floor=0.01, train=0.02, dev=0.09)


@on_linux
def test_under_a_memory_limit_the_page_leaves_its_charts_to_the_browser(tmp_path):
    limited = ["sh", "-c", 'ulimit -v 6000000; exec "$@"', "sh"]
    done = subprocess.run([*limited, *LADDER, "--out=a.html", "--out=a.json"], cwd=tmp_path)
    assert done.returncode == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.html", "a.json"]
    page = (tmp_path / "a.html").read_text("utf-8")
    assert 'class="live"' in page
    assert "window.vegaEmbed" in page


@on_linux
def test_a_full_standard_output_is_reported_and_the_files_are_written(tmp_path):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [*LADDER, "--out=a.json"], cwd=tmp_path, stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert done.returncode == 2
    assert done.stderr.splitlines() == [
        "Wrote a.json",
        "biasvar: Cannot write to standard output: No space left on device.",
    ]
    assert json.loads((tmp_path / "a.json").read_text())["verdict"] == "overfit"


def test_a_chart_that_raises_costs_only_itself(ladder, monkeypatch):
    monkeypatch.setattr(charts.bars, "ladder_chart", lambda _: 1 / 0)
    with pytest.warns(RuntimeWarning, match="ZeroDivisionError"):
        page = ladder.to_html()
    assert "could not be drawn" in page
    assert "The largest step is variance" in page


def test_control_characters_reach_no_chart_and_no_terminal(report):
    name = "\x1b[2Ja\x00b"
    curve = report.complexity_curve
    curve = replace(curve, param=name, labels=tuple(name + label for label in curve.labels))
    remedy = replace(report.remedies[0], title=name)
    for result in (curve, remedy):
        page = result.to_html()
        assert "\\x1b[2Ja\\x00b</t" in page or "\\x1b[2Ja\\x00b (simpler" in page
        assert "<svg" in page
        assert "\x1b" not in page + repr(result) + str(result)
    assert "\\u001b" not in bv.chart(remedy).to_json()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_permissions(ladder, tmp_path, mode):
    path = tmp_path / "ladder.json"
    path.touch()
    path.chmod(mode)
    os.utime(path, (0, 0))
    bv.save(ladder, path)
    assert path.stat().st_mode & 0o777 == mode
    assert path.stat().st_mtime > 0
