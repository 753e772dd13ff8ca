import errno
import gc
import os
import shutil
import subprocess
import sys
import sysconfig
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from ruamel.yaml import YAML

from wantofight import open_game
from wantofight.cli.main import main
from wantofight.collectors.game_file import game_file
from wantofight.collectors.rollouts.collection import Job, play
from wantofight.episodes.cast import Cast
from wantofight.episodes.keys import cancel_opposites
from wantofight.episodes.yaml_file import read_yaml
from wantofight.flows.workspace.params import profile_params
from wantofight.models.building import new_transformer
from wantofight.models.codecs.building import new_codec
from wantofight.models.codecs.colours import around
from wantofight.models.codecs.wan.codec import WanCodec
from wantofight.models.codecs.wan.pretrained import read_vae
from wantofight.models.packing import save_bundle
from wantofight.models.pretrained import convert_transformer
from wantofight.models.streaming import Streamer
from wantofight.policy.model import Policy
from wantofight.training.codecs.displays import count_successors
from wantofight.training.codecs.layered import sheets
from wantofight.training.codecs.layered.cutouts import premultiplied
from wantofight.training.codecs.pruning import shrink_decoder

SIZE = (64, 48)
BLOCKS = (
    "codec_model.kind=blocks",
    "codec_model.channels=8",
    "codec_model.width=32",
    "codec_model.encoder_hidden=8",
    "codec_model.decoder_hidden=8",
    "transformer.patch=[1, 6]",
    "transformer.weigh_input=false",
    "sampler.levels=[1.0, 0.7, 0.2, 0.1]",
    "sampler.cached_step=2",
)
COMMAND = str(Path(sysconfig.get_path("scripts")) / "wantofight")
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# The longest go first, so that two processes end together. Of the first two, only one waits for `smoke`. Those that
# start several processes are over before the windows and browsers begin.
FIRST = (
    "flows/test_pipeline", "flows/test_scale", "flows/test_evaluation", "flows/test_learning", "flows/test_stages",
    "evaluation/test_reader", "training/test_layered", "models/test_fast", "flows/test_sharing", "collectors/desktop",
    "play/page", "collectors/discovery", "models/test_onnx",
)  # fmt: skip
expect.set_options(timeout=60_000)
# As the command does.
gc.set_threshold(50_000)


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """`ui` keeps its password there. The tests' tensors are on the CPU, also on a host with a GPU."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.setenv("WANTOFIGHT_DEVICE", "cpu")
        yield


def pytest_collection_modifyitems(items):
    def place(item):
        return next(
            (place for place, start in enumerate(FIRST) if item.nodeid.startswith(f"tests/{start}")), len(FIRST)
        )

    items.sort(key=place)


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def smoke_params():
    return lambda *settings: profile_params("smoke", settings)


@pytest.fixture(scope="session")
def arena():
    return open_game("arena", SIZE)


@pytest.fixture(scope="session")
def random_keys():
    def make(*shape, seed=0):
        return cancel_opposites(np.random.default_rng(seed).random((*shape, 2, 8)) < 0.25)

    return make


@pytest.fixture(scope="session")
def identities(arena):
    generator = torch.Generator().manual_seed(0)
    return {name: torch.randn(4, 12, generator=generator) for name in arena.portraits}


def fill_displays(displays):
    displays.fill(
        pixels=torch.arange(30),
        owners=torch.arange(30) % 2,
        palettes=torch.randint(256, (30, 4, 3)),
        pictures=torch.randint(4, (9, 30)),
    )
    count_successors(displays, *torch.randint(9, (2, 200, displays.count)) * (torch.arange(displays.count) < 2))


def fill_at_random(codec):
    """Gives a layered codec two stages that scroll, two displays, three identities and some effects."""
    (width, height), backdrop = codec.size, codec.backdrop
    wide, colours = 2 * width + 8, torch.randint(256, (2 * height * (2 * width + 8), 3), dtype=torch.uint8)
    backdrop.fill(
        colours=torch.stack([colours, *around(colours, colours)]),
        sources=wide * torch.arange(2 * height).view(2, -1, 1) + 2 * torch.arange(width),
        scrolls=torch.rand(2, height, width) < 0.9,
        stages=torch.arange(18) // 9,
        cameras=torch.arange(18) % 9 / 2,
        shifts=(torch.arange(18) % 9)[:, None] // (1 + torch.arange(height) % 2),
        probes=torch.arange(0, width * height, 7),
    )
    fill_displays(codec.displays)
    codec.displays.fill(in_front=torch.arange(height)[:, None].expand(-1, width) < 2)
    codec.roster.fill(portraits=torch.randn(3, 64))
    for sheet, rows, side in ((codec.fighters, 3, 12), (codec.effects, 1, 6)):
        pixels = torch.randint(256, (rows, 10, side, side, 3), dtype=torch.uint8)
        sprites = list(premultiplied(pixels, torch.rand(pixels.shape[:-1]) < 0.6).float())
        sheets.fill(sheet, sprites, 2)
        sheets.embed(sheet, sprites)


@pytest.fixture(scope="session")
def make_streamer(smoke_params):
    """Networks with every weight random, since a weight that starts at zero hides the faults behind it."""

    def make(*settings, layered=False):
        params = smoke_params("transformer.control_every=1", *(() if layered else BLOCKS), *settings)
        torch.manual_seed(0)
        codec = new_codec(params.codec_model, params.game.size)
        transformer = new_transformer(params.transformer, params.codec_model, params.game.size, 12)
        with torch.no_grad():
            for weight in [*codec.parameters(), *transformer.parameters()]:
                weight.normal_(std=weight[0].numel() ** -0.5 if weight.ndim > 1 else 0.5)
            if layered:
                fill_at_random(codec)
                transformer.tokens.adopt(codec.state_dict())
            else:
                for prompt in transformer.buffers():
                    prompt.normal_()
                codec.mean_frame.uniform_(100, 150)
                codec.latent_mean.normal_()
                codec.latent_scale.fill_(1.7)
                if codec.displays is not None:
                    fill_displays(codec.displays)
                    transformer.tokens.adopt(codec.state_dict())
        return Streamer(codec, transformer, params.sampler)

    return make


@pytest.fixture
def make_bundle(tmp_path, identities, arena, smoke_params):
    def make(streamer, name="bundle", identities=identities, starts=None):
        cast = Cast(arena.info, arena.portraits, starts or [arena.reset(seed) for seed in range(3)])
        save_bundle(tmp_path / name, streamer, "0" * 12, identities, cast, Policy(smoke_params().policy))
        return tmp_path / name

    return make


@pytest.fixture
def bundle(make_bundle, make_streamer):
    return make_bundle(make_streamer())


@pytest.fixture(scope="session")
def record(arena):
    """Write one episode: of bots, or of a trace [T, 2, 8] with the source `policy`."""

    def make(folder, trace=None, rows=64, game=arena, seed=0, curriculum="full", split="train"):
        return play(game, Job("", (seed,), rows if trace is None else len(trace), curriculum, split, trace), folder)

    return make


@pytest.fixture
def boxing_file(tmp_path):
    """Writes Boxing's game file with some fields changed, or with None taken out."""

    def write(**changes):
        document = {**read_yaml(game_file("boxing")), **changes}
        YAML().dump({name: value for name, value in document.items() if value is not None}, tmp_path / "game.yaml")
        return str(tmp_path / "game.yaml")

    return write


@pytest.fixture
def blind_boxing(tmp_path, boxing_file):
    """Boxing with no telemetry."""
    with open_game("boxing") as game:
        for name, picture in game.portraits.items():
            Image.fromarray(picture).save(tmp_path / f"{name}.png")
    return boxing_file(players=None, round_over=None, portraits={name: f"{name}.png" for name in game.portraits})


@pytest.fixture
def fill_disk(monkeypatch):
    """After `fill_disk(n)`, n more files can be written."""

    def fill(files=0):
        left = iter(range(files))

        def fsync(_):
            if next(left, None) is None:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        monkeypatch.setattr(os, "fsync", fsync)

    return fill


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run a command in this process. Gives its output, or its error message."""

    def run(*arguments, fails=False):
        monkeypatch.setattr(os, "environ", os.environ.copy())
        monkeypatch.setattr(sys, "argv", ["wantofight", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        assert bool(ended.value.code) == fails, ended.value.code
        if not fails:
            return capsys.readouterr().out
        return capsys.readouterr().err if ended.value.code == 2 else ended.value.code

    return run


@pytest.fixture(scope="session")
def spawn():
    """Start the installed command in its own process group, away from any shared servers."""

    def start(*arguments):
        local = {name: value for name, value in os.environ.items() if not name.startswith(("MLFLOW_", "PREFECT_"))}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        # A shell that runs the tests in the background makes its children deaf to Ctrl-C.
        command = [*(() if sys.platform == "win32" else ("env", "--default-signal=INT")), COMMAND, *map(str, arguments)]
        return subprocess.Popen(command, env=local, start_new_session=True, **pipes)

    return start


@pytest.fixture(scope="session")
def command(spawn):
    def run(*arguments):
        process = spawn(*arguments)
        output, errors = process.communicate()
        assert process.returncode == 0, errors
        return output

    return run


@pytest.fixture(scope="session")
def launch_browser():
    @contextmanager
    def launch(environment):
        path = shutil.which("chromium")
        assert path, "These tests need Chromium: apt-get install chromium"
        with sync_playwright() as playwright:
            yield playwright.chromium.launch(executable_path=path, args=FLAGS, env=os.environ | environment)

    return launch


@pytest.fixture(scope="module")
def browser(launch_browser):
    with launch_browser({}) as browser:
        yield browser


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        page, errors = context.new_page(), []
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert errors == []


@pytest.fixture(scope="session")
def tiny_wan(tmp_path_factory):
    """A folder in the layout of Wan2.1-T2V with CLIP beside it, all tiny and random, and the settings that use it."""
    from diffusers import AutoencoderKLWan, WanTransformer3DModel
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import CLIPConfig, CLIPModel, PreTrainedTokenizerFast, UMT5Config, UMT5EncoderModel

    folder = tmp_path_factory.mktemp("wan")
    torch.manual_seed(0)
    transformer = WanTransformer3DModel(
        num_attention_heads=2, attention_head_dim=16, text_dim=24, ffn_dim=48, num_layers=2
    )
    vae = AutoencoderKLWan(base_dim=5)
    with torch.no_grad():
        # Norms start at one, which would hide one that is in the wrong place.
        for name, weight in [*transformer.named_parameters(), *vae.named_parameters()]:
            weight += 0.3 * torch.randn_like(weight) * ("norm" in name)
    transformer.save_pretrained(folder / "transformer", max_shard_size="60KB")
    vae.save_pretrained(folder / "vae")
    words = Tokenizer(models.WordLevel({"<pad>": 0, "<unk>": 1, "fight": 2, "game": 3}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>").save_pretrained(folder / "tokenizer")
    text = UMT5Config(vocab_size=4, d_model=24, d_kv=8, d_ff=16, num_layers=1, num_heads=2)
    UMT5EncoderModel(text).save_pretrained(folder / "text_encoder")
    tower = {"hidden_size": 12, "intermediate_size": 12, "num_hidden_layers": 2, "num_attention_heads": 2}
    CLIPModel(CLIPConfig(text_config=tower, vision_config=tower | {"patch_size": 14})).save_pretrained(folder / "clip")
    values = {
        "pretrained.model": folder,
        "game.size": [64, 48],
        "identity.encoder": folder / "clip",
        "codec_model.width": 5,
        "codec_model.decoder_hidden": 5,
        "codec_model.decoder_blocks": 1,
        "transformer.width": 32,
        "transformer.heads": 2,
        "transformer.blocks": 2,
        "transformer.feed_forward": 48,
        "transformer.text_width": 24,
        "transformer.control_width": 16,
        "bidirectional.frames": 33,
        "causal.frames": 33,
        "distill.frames": 17,
        # A norm over fewer than 4 channels is so steep that rounding decides the gradient.
        "decoder.keep": 0.8,
        "decoder.light_width": 8,
    }
    settings = [f"{name}={value}" for name, value in values.items()]
    return SimpleNamespace(
        folder=folder,
        transformer=transformer,
        vae=vae,
        settings=settings,
        params=lambda *more: profile_params("paper", [*settings, *more]),
    )


@pytest.fixture(scope="session")
def wan_streamer(tiny_wan):
    """That checkpoint as an engine, with control modules that are random and so are not silent."""

    def make(*settings, shrunk=False):
        params = tiny_wan.params(*settings)
        torch.manual_seed(0)
        codec, model = (
            WanCodec(params.codec_model, SIZE),
            new_transformer(params.transformer, params.codec_model, SIZE, 12),
        )
        codec.load_state_dict(read_vae(str(tiny_wan.folder), params.codec_model))
        model.load_state_dict(convert_transformer(tiny_wan.transformer.state_dict()), strict=False)
        model.prompt.normal_()
        return Streamer(shrink_decoder(codec, params.decoder) if shrunk else codec, model, params.sampler)

    return make
