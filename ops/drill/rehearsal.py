"""Sets the machines up as docs/operations.md has it, and has them do a night's work."""

import sys

from wantofight.flows.hosts.server import hosts_online, server

from .checks import AUDITOR, flow_runs, unfinished
from .stack import HOSTS, SERVERS, TRAINER, Stack

# A dozen traces make the guards too coarse to use, and a few steps reach no floor. The first decoder is spoilt, so
# that the next is clearly better.
_PROMOTION = "promotion={gain: psnr, least_gain: 0.001, floors: {}, guards: {}, slowdown: 0.9}"
_SETTINGS = (
    _PROMOTION, "cluster.checkpoint_minutes=0.01", "protocols.contact=1", "examples.frames=100", "decoder.steps=0",
    "engine.backend=torch", "reader.steps=1",
    # A decoder of blocks draws the whole picture, so a few steps of it show in any score.
    "codec_model.kind=blocks", "codec_model.channels=8", "transformer.patch=[1, 6]", "transformer.weigh_input=false",
    "codec_model.width=32", "codec_model.encoder_hidden=8", "codec_model.decoder_hidden=8",
    "sampler.levels=[1, 0.7, 0.2, 0.1]", "sampler.cached_step=2", "codec.latent_noise=0.2",
    "decoder.latent_noise=0.4",
)  # fmt: skip


def expect(words: str, text: str) -> None:
    print(text.strip(), file=sys.stderr, flush=True)
    if words not in text:
        raise RuntimeError(f"Expected {words!r}.")


def set_up(stack: Stack) -> None:
    for name in SERVERS:
        stack.start(name)
    options = ["--profile=smoke", f"--game={stack.game}", f"--remote={stack.remote}"]
    for host in HOSTS:
        stack.command(host, "init", "--role=emulator", *options)
    for name in (TRAINER, AUDITOR):
        stack.command(name, "init", "--role=trainer", *options, *(f"--set={setting}" for setting in _SETTINGS))
    for name in SERVERS:
        stack.await_server(name)
    stack.command(TRAINER, "deploy", "--cron=never")
    for name in (*HOSTS, TRAINER):
        stack.start(name)
    with server() as client:
        stack.wait("the hosts", lambda: hosts_online(client, "wantofight", "batch") == len(HOSTS))
        stack.wait("the trainer", lambda: hosts_online(client, "wantofight", "retrain"))


def let_the_schedule_fire(stack: Stack) -> None:
    """Until one retraining has started from it."""

    def started() -> int:
        return sum(bool(run.auto_scheduled and run.run_count) for run in flow_runs())

    before = started()
    stack.command(TRAINER, "deploy", "--cron=* * * * *", "--timezone=Asia/Tokyo")
    stack.wait("the schedule", lambda: started() > before, every=2)
    stack.command(TRAINER, "deploy", "--cron=never")


def first_engine(stack: Stack) -> None:
    expect("The dataset is now version", stack.command(TRAINER, "collect", "--remote", "--hours=0.01"))
    let_the_schedule_fire(stack)
    stack.wait("the first engine", lambda: not unfinished(), every=3)
    expect("There was no champion", stack.command(TRAINER, "engines"))


def nothing_new(stack: Stack) -> None:
    expect("Nothing to do", stack.command(TRAINER, "retrain", "--remote"))


def promotion(stack: Stack) -> None:
    expect("trained from version 1, was promoted", stack.command(TRAINER, "retrain", "--set=decoder.steps=60"))


def refusal(stack: Stack) -> None:
    expect("was refused", stack.command(TRAINER, "retrain", "--set=decoder.steps=1"))
