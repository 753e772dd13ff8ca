import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from wantofight import WanToFightError
from wantofight.collectors.arena import rules, scenery
from wantofight.collectors.bots import controllers as bots
from wantofight.collectors.game_file import BUILT_IN, game_version
from wantofight.collectors.libretro.game import LibretroGame
from wantofight.collectors.libretro.spec import Press
from wantofight.collectors.rollouts import probes
from wantofight.episodes.dataset import finished_batches
from wantofight.flows.data.hosted_game import report_game
from wantofight.flows.stages import fingerprints
from wantofight.flows.stages.fingerprints import code_fingerprints, host_fingerprint, stage_fingerprints
from wantofight.flows.stages.runner import run_stage
from wantofight.flows.stages.syntax import module_hashes
from wantofight.flows.stages.table import PLAYED, RENDERED
from wantofight.flows.workspace import paths
from wantofight.flows.workspace.params import TEMPLATES
from wantofight.flows.workspace.workspace import Workspace

CODEC = {"codec", "latents", "decoder"}
TRANSFORMER = {"bidirectional", "causal", "distill"}


@pytest.fixture
def package(tmp_path):
    """A copy of the source to edit."""
    for folder in (path.parent for path in TEMPLATES.glob("[!.]*/__init__.py")):
        skipped = shutil.ignore_patterns("__pycache__", "shipped", "tournament")
        shutil.copytree(folder, tmp_path / "package" / folder.name, ignore=skipped)
    shutil.copy(TEMPLATES / "dvc.yaml", tmp_path / "package")
    return tmp_path / "package"


def changed_stages(package):
    before, after = code_fingerprints(True), code_fingerprints(True, package)
    return {stage for stage in before if before[stage] != after[stage]}


def append(path, text):
    path.write_text(f"{path.read_text('utf-8')}\n{text}\n", "utf-8")


def digest(folder, **modules):
    for name, text in modules.items():
        (folder / f"{name}.py").write_text(text, "utf-8")
    return module_hashes(folder, ["main"])


def test_comments_docstrings_and_line_endings_change_no_fingerprint(package, smoke_params, monkeypatch):
    for path in (path for suffix in ("py", "yaml", "html") for path in package.rglob(f"*.{suffix}")):
        text = path.read_text("utf-8") + ("\n{# A remark. #}\n" if path.suffix == ".html" else "\n# A remark.\n")
        path.write_text(text.replace('    """', '    """Reworded. ', 1), "utf-8", newline="\r\n")
    assert changed_stages(package) == set()
    before = host_fingerprint(package, smoke_params())
    monkeypatch.setattr(fingerprints, "TEMPLATES", package)
    assert host_fingerprint(package, smoke_params()) == before
    append(package / "collectors/arena/rules.py", "FULL_HEALTH = 25")
    assert host_fingerprint(package, smoke_params()) != before


def test_a_changed_module_reruns_only_the_stages_that_import_it(package):
    after = code_fingerprints(True, package)
    for file, rerun, kept in [
        ("training/distillation.py", {"distill"}, CODEC | {"bidirectional", "causal"}),
        ("training/distillation_config.py", {"distill"}, CODEC | {"bidirectional", "causal"}),
        ("training/denoising.py", TRANSFORMER, CODEC),
        ("training/denoising_config.py", TRANSFORMER, CODEC),
        ("training/latent_clips.py", TRANSFORMER, CODEC),
        ("models/transformer.py", TRANSFORMER | {"engine", "evaluate"}, CODEC),
        ("models/attention.py", TRANSFORMER, CODEC),
        ("models/transformer_config.py", TRANSFORMER, CODEC),
        ("models/codecs/layered/config.py", CODEC, {"policy"}),
        ("models/codecs/blocks/codec.py", CODEC | {"engine", "evaluate"}, {"policy", "identities"}),
        ("training/codecs/tuning.py", {"decoder"}, TRANSFORMER | {"codec", "latents"}),
        ("evaluation/suites/staging.py", {"ground_truth", "validation"}, CODEC | TRANSFORMER | {"cast"}),
        ("evaluation/config.py", {"evaluate", "reader"}, CODEC | TRANSFORMER | {"identities"}),
        ("episodes/game.py", set(RENDERED), set()),
        ("flows/workspace/params.py", set(), CODEC | TRANSFORMER | {"evaluate", *RENDERED}),
    ]:
        append(package / file, "CHANGED = True")
        before, after = after, code_fingerprints(True, package)
        assert {stage for stage in rerun | kept if before[stage] != after[stage]} == rerun, file


def test_a_changed_template_reruns_the_evaluation_and_a_missing_one_is_an_error(package):
    append(package / "evaluation/reports/templates/base.html", "<p>More</p>")
    assert changed_stages(package) == {"evaluate"}
    shutil.rmtree(package / "evaluation/reports/templates")
    with pytest.raises(WanToFightError, match=r"evaluation/reports/templates/\*, which matches no file"):
        code_fingerprints(True, package)


def test_a_module_that_does_not_exist_is_an_error(tmp_path):
    with pytest.raises(WanToFightError, match="names main, which is not in"):
        digest(tmp_path, other="")


@pytest.mark.parametrize(
    ("main", "counts"),
    [
        ("from .other import A", True),
        ("def run():\n from .other import A as B", True),
        ("from . import other", True),
        ("from .between import A", True),
        ("from . import A", True),
        ("if TYPE_CHECKING:\n from .other import A", False),
        ("from other import A", False),
    ],
)
def test_what_counts_as_an_import(tmp_path, main, counts):
    before = digest(
        tmp_path, main=main, other="A = 1", **dict.fromkeys(["between", "__init__"], "from .other import A")
    )
    assert (digest(tmp_path, other="A = 2") != before) == counts


def test_a_module_s_hash_is_the_same_under_every_python(tmp_path):
    main = "class run:\n def f(self, a, *, b=None, c):\n  return f'é{a!r:>{b}}' 'x' f'{c=}', u'', {**a}, 0"
    assert digest(tmp_path, main=main) == {"main": "ce3036314a7e"}


def faster(attack):
    return {**rules.ATTACKS, attack: replace(rules.ATTACKS[attack], recovery=rules.ATTACKS[attack].recovery - 1)}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("BLOCK_FRAMES", 7),
        ("KO_FRAMES", 41),
        ("HALF_BODY", 5),
        *(("ATTACKS", faster(attack)) for attack in rules.ATTACKS),
    ],
)
def test_a_changed_rule_changes_arena_s_digest(monkeypatch, name, value):
    before = probes.arena_digest("still")
    monkeypatch.setattr(rules, name, value)
    assert probes.arena_digest.__wrapped__("still") != before


def test_arena_s_digest_sees_the_drawing_of_its_own_stage(monkeypatch):
    before, compose = {name: probes.arena_digest(name) for name in ("still", "scrolling")}, scenery.Scenery._compose
    monkeypatch.setattr(scenery.Scenery, "_compose", lambda self, camera, tick: compose(self, camera, 2 * tick))
    assert [probes.arena_digest.__wrapped__(name) == before[name] for name in before] == [True, False]


@pytest.mark.parametrize("arena", ["still", None])
@pytest.mark.parametrize(
    ("name", "value", "stage"),
    [("_STEERING_FRAMES", 44, "playback"), ("_BRAWL", {**bots._BRAWL, "attack": 4}, "recordings")],
)
def test_changed_players_change_only_their_own_batch(monkeypatch, arena, name, value, stage):
    before = fingerprints.collection_fingerprints(arena)
    monkeypatch.setattr(bots, name, value)
    after = fingerprints.collection_fingerprints.__wrapped__(arena)
    assert [name for name in before if before[name] != after[name]] == [stage]


def test_another_process_agrees_without_torch_and_a_changed_game_collects_again(tmp_path, monkeypatch):
    workspace = Workspace.prepare(tmp_path, "smoke", settings=["recordings.minutes=0.01"])
    script = "import sys; sys.modules['torch'] = None; from wantofight.cli.main import main; main()"
    subprocess.run([sys.executable, "-c", script, "stage", "code", "--workspace", tmp_path], check=True)
    written = {path.name: path.read_text() for path in (tmp_path / paths.CODE).iterdir()}
    assert written == stage_fingerprints(tmp_path, workspace.params())
    for name, stage in workspace.stages().items():
        fingerprint = [dep for dep in stage.get("deps", ()) if dep.startswith("artifacts/code/")]
        assert fingerprint == ([f"artifacts/code/{name}"] if name in written else [])
    run_stage(workspace, "recordings")
    monkeypatch.setattr(fingerprints, "arena_digest", lambda _: "another")
    run_stage(workspace, "code")
    run_stage(workspace, "recordings")
    assert len(finished_batches(tmp_path)) == 2
    changed = {path.name for path in (tmp_path / paths.CODE).iterdir() if path.read_text() != written[path.name]}
    assert changed == {"recordings", "playback", *RENDERED, *PLAYED}


def test_a_trainer_knows_an_emulated_game_by_a_host_s_rollout(tmp_path, smoke_params, monkeypatch):
    monkeypatch.setattr(probes, "_EMULATED_ROWS", 20)
    host, trainer = smoke_params("game.name=boxing"), smoke_params("operations.role=trainer")
    report_game(tmp_path, host)
    assert (before := stage_fingerprints(tmp_path, trainer)) == stage_fingerprints(tmp_path, host)
    assert host_fingerprint(tmp_path, trainer) == host_fingerprint(tmp_path, host)
    step = LibretroGame.step
    monkeypatch.setattr(LibretroGame, "step", lambda game, keys: step(game, keys[::-1]))
    report_game(tmp_path, host)
    assert stage_fingerprints(tmp_path, trainer)["playback"] != before["playback"]


def test_a_game_s_version_ignores_comments_line_endings_and_the_order_of_held_buttons(tmp_path):
    (tmp_path / "game.yaml").write_text(f"# A remark.\n{BUILT_IN['boxing'].read_text()}", newline="\r\n")
    assert game_version(str(tmp_path / "game.yaml")) == game_version("boxing")
    buttons = ["A", "B", "L", "R", "SELECT", "START", "X", "Y"]
    assert Press(frames=1, hold=buttons).model_dump(mode="json")["hold"] == buttons
