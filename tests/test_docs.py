"""The examples in the README and the manual run, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from biasvar.cli import main

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])

COMMANDS = [
    command
    for page in PAGES
    for command in re.findall(r"(?:^\$ |/bin/)biasvar (.+)", page.read_text("utf-8"), re.MULTILINE)
    if not command.startswith("lab")  # the tests of the pages run it
]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page)], ids=lambda page: page.name
)
def test_the_examples_on_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for example in examples(page):
        exec(compile(example, page.name, "exec"), names)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_in_the_manual_runs(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    x, noise = np.random.default_rng(0).normal(size=(2, 60))
    targets = {"class": x + noise > 0, "outcome": x + noise, "wage": x + noise}
    for name, target in {"adult": "class", "visits": "outcome", "wages": "wage"}.items():
        table = pd.DataFrame({"x": x, "patient": np.arange(60) // 3, target: targets[target]})
        table.to_csv(f"{name}.csv", index=False)
    part = np.where(np.arange(60) % 2, "train", "validation")
    pd.read_csv("wages.csv").assign(predicted=x, part=part).to_csv("scored.csv", index=False)
    for run in ("small", "large"):
        (folder := Path("runs", run)).mkdir(parents=True)
        pd.DataFrame({"loss": 2 + x, "val_loss": 3 + x}).to_csv(folder / "metrics.csv", index=False)
    words = shlex.split(command) + ["--set", "n_estimators=5"] * ("--model forest" in command)
    assert main(words) in ((0, 1) if "--fail-on" in words else (0,))
    assert capsys.readouterr().out
    assert "--out" not in words or Path(words[words.index("--out") + 1]).stat().st_size


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
