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


def test_the_tree_names_every_module_and_no_other():
    listed, folder = set(), ""
    for line in page("docs/code.md").split("```")[3].splitlines():
        if not line.startswith(" "):
            folder = re.match(r"(\w+/)?", line)[0]
        listed |= {folder + name for name in re.findall(r"\w+\.py", line.strip().split("  ")[0])}
    packages = [path.parent for path in ROOT.glob("[!.]*/__init__.py")]
    modules = {path.relative_to(ROOT).as_posix() for folder in [ROOT, *packages] for path in folder.glob("[!_]*.py")}
    assert listed == {name for name in modules if not name.endswith("/config.py")}


def test_the_stage_table_follows_the_graph():
    table = page("docs/pipeline.md").split("| Stage |")[1].split("\n\n")[0]
    assert re.findall(r"^\| `(\w+)`", table, re.MULTILINE) == list(Workspace(ROOT).stages())


@pytest.mark.parametrize("name", ["README.md", *(f"docs/{path.name}" for path in sorted(ROOT.glob("docs/*.md")))])
def test_links_and_named_files_exist(name):
    links = [Path(name).parent / link for link in re.findall(r"\]\(([^)#:]+)[)#]", page(name))]
    sources = re.findall(r"`(\w+/[\w/]+\.py)`", page(name))
    assert [path for path in [*links, *sources] if not (ROOT / path).exists()] == []
