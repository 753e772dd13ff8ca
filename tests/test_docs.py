import re
from pathlib import Path

import numpy as np
import pytest

from wantofight.flows.workspace.params import TEMPLATES as ROOT
from wantofight.flows.workspace.workspace import Workspace


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def test_the_engine_example_runs(bundle, tmp_path, monkeypatch):
    bundle.rename(tmp_path / "workspace")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", page("docs/engine.md"), re.DOTALL)[1], names)
    assert names["frames"].shape == np.shape(names["truth"]) == (8, 48, 64, 3)


def test_the_stage_table_follows_the_graph():
    table = page("docs/training.md").split("| Stage |")[1].split("\n\n")[0]
    assert re.findall(r"^\| `(\w+)`", table, re.MULTILINE) == list(Workspace(ROOT).stages())


@pytest.mark.parametrize("name", ["README.md", *(f"docs/{path.name}" for path in sorted(ROOT.glob("docs/*.md")))])
def test_links_and_named_files_exist(name):
    links = [Path(name).parent / link for link in re.findall(r"\]\(([^)#:]+)[)#]", page(name))]
    sources = re.findall(r"`(\w+/[\w/]+\.py)`", page(name))
    assert [path for path in [*links, *sources] if not (ROOT / path).exists()] == []
