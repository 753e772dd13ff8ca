import pytest

from wantofight import WanToFightError
from wantofight.episodes.yaml_file import read_yaml
from wantofight.flows.stages.runner import run_stage
from wantofight.flows.stages.table import STAGES
from wantofight.flows.workspace.params import TEMPLATES, profile_params
from wantofight.flows.workspace.workspace import Workspace


@pytest.mark.parametrize("profile", read_yaml(TEMPLATES / "flows/workspace/profiles.yaml"))
def test_every_profile_is_valid_and_keeps_the_comments(tmp_path, profile):
    assert Workspace.prepare(tmp_path, profile).params().profile == profile
    assert "# paper, routed or none" in (tmp_path / "params.yaml").read_text()


def test_switching_profile_undoes_the_old_one_and_keeps_other_settings(tmp_path):
    Workspace.prepare(tmp_path / "switched", "smoke", settings=["seed=4"])
    switched = Workspace.prepare(tmp_path / "switched", "quick").params()
    assert switched == Workspace.prepare(tmp_path / "direct", settings=["seed=4"]).params()


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("causal.stpes=5", r"unknown parameter causal\.stpes"),
        ("casual.steps=5", r"unknown parameter casual\.steps"),
        ("causal.steps=many", r"causal\.steps: Input should be a valid integer"),
        ("causal.steps", r"--set takes section\.name=value"),
        ("causal.rate=.nan", "finite"),
        ("game.size=[60,48]", "codec cannot take 60x48.*try 64x48"),
        ("causal.frames=32", r"causal\.frames: a clip is 1 \+ 8n frames.*use 25 or 33"),
        ("causal.frames=1001", r"need every playback\.episode_frames"),
        ("transformer.association=magic", "'paper', 'routed' or 'none'"),
        ("sampler.levels=[1,0.5,0.6,0.2]", "must start at 1 and fall"),
        ("sessions.seconds=601", r"sessions\.seconds: .*600"),
        ("judge.endpoint=http://127.0.0.1/v1", "needs the name of one of its models"),
        ("judge.endpoint=http://me:secret@127.0.0.1/v1", "no password"),
        ("decoder.kind=light", "codec_model.kind: wan"),
        ("cluster.processes=3", r"bidirectional\.batch must be a multiple of the cluster's 3"),
        ("cluster.nodes=2", "a launcher and a rendezvous"),
        ("codec_model.actions=3", r"unknown parameter codec_model\.actions"),
        ("codec_model.kind=magic", "'blocks', 'layered' or 'wan'"),
        ("format=99", "format"),
        ("operations.timezone=Mars/Base", "no time zone"),
        ("operations.name=it's", r"operations\.name"),
        ("dataset.version=latest", r"dataset\.version"),
        ("promotion.gain=beauty", r"promotion\.gain"),
        ("distill.rollout_frames=41", "at least 16 more than frames"),
        ("game.name=tekken", "Unknown game 'tekken'"),
    ],
)
def test_a_bad_setting_gets_one_line_and_changes_nothing(tmp_path, cli, setting, cause):
    with pytest.raises(WanToFightError, match=cause):
        Workspace.prepare(tmp_path / "new", settings=[setting])
    assert not (tmp_path / "new").exists()
    before = (Workspace.prepare(tmp_path / "old").root / "params.yaml").read_text()
    assert "\n" not in cli("run", "--workspace", tmp_path / "old", "--set", setting, fails=True)
    assert (tmp_path / "old/params.yaml").read_text() == before


def test_params_saved_by_a_windows_editor_read_the_same(tmp_path):
    workspace, path = Workspace.prepare(tmp_path), tmp_path / "params.yaml"
    before = workspace.params()
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert workspace.params() == before


def test_the_graph_and_the_stage_functions_agree(tmp_path):
    workspace = Workspace.prepare(tmp_path)
    assert sorted(workspace.stages()) == sorted(name for names in STAGES.values() for name in names)
    used = {section for name in workspace.stages() for section in workspace.stage_params(name)}
    assert set(workspace.params().model_dump()) - used == {
        "format",
        "profile",
        "start_from",
        "cluster",
        "operations",
        "mending",
        "promotion",
        "perceptual",
        "judge",
    }


def test_a_stage_without_its_inputs_says_how_to_make_them(tmp_path):
    with pytest.raises(WanToFightError, match="wantofight run --until causal"):
        run_stage(Workspace.prepare(tmp_path), "causal")


def test_editing_params_during_a_stage_fails_it(tmp_path, monkeypatch):
    workspace = Workspace.prepare(tmp_path)
    run_stage(workspace, "code")
    monkeypatch.setattr(
        "wantofight.flows.stages.games.cast", lambda _: Workspace.prepare(tmp_path, settings=["game.stage=scrolling"])
    )
    with pytest.raises(WanToFightError, match="changed while stage cast ran"):
        run_stage(workspace, "cast")


@pytest.mark.parametrize("version", ["123456789012", "123e45678901", "000000000012", "abcdef012345"])
def test_a_dataset_version_that_looks_like_a_number_stays_text(tmp_path, version):
    assert Workspace.prepare(tmp_path, settings=[f"dataset.version={version}"]).params().dataset.version == version


def test_the_sprite_codec_is_refused():
    with pytest.raises(WanToFightError, match="can only be played"):
        profile_params("quick", ["codec_model.kind=sprites"])


def test_a_codec_has_only_its_own_kind_s_values(tmp_path):
    blocks = Workspace.prepare(tmp_path, "blocks").params().flat()
    assert blocks["codec_model.displays"] == 8 and "codec_model.poses" not in blocks
    assert Workspace.prepare(tmp_path, "quick").params() == profile_params("quick")


def test_each_choice_of_a_backbone_is_a_parameter_that_mlflow_sees():
    scratch, wan = (profile_params(name).flat() for name in ("quick", "paper"))
    assert (scratch["transformer.predicts"], wan["transformer.predicts"]) == ("x0", "velocity")
    mixed = profile_params("quick", ["transformer.gelu=tanh"]).transformer
    assert (mixed.gelu, mixed.predicts) == ("tanh", "x0")
    with pytest.raises(WanToFightError, match="Wan's weights need predicts to be velocity"):
        profile_params("paper", ["transformer.predicts=x0"])
