"""Times `wantofight discover`, and judges the file that it writes on play that it has not seen. See docs/games.md.

python ops/discovery_benchmark.py FOLDER ROMS [GAME ...], where ROMS is the folder of the homebrew games' ROMs. A game
is a built-in one from power-on, or with `:N` from its start N. One whose file is already in FOLDER is only judged.

What is right comes from the picture where that is easy to read, and otherwise from the built-in game file.
"""

import resource
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from wantofight.collectors.checks.bouts import play_bout
from wantofight.collectors.checks.reactions import TOUR_STATES, differing, tour
from wantofight.collectors.discovery.rig import Rig
from wantofight.collectors.discovery.survey import Boxes, overlap
from wantofight.collectors.discovery.variables import Bytes, memories
from wantofight.collectors.game_file import game_file, read_spec
from wantofight.collectors.libretro.console import Console
from wantofight.collectors.libretro.game import read_start
from wantofight.collectors.libretro.spec import LibretroSpec
from wantofight.episodes.frames import Frames
from wantofight.episodes.yaml_file import read_yaml

GAMES = ("ikplus:1", "twocyclops:2", "twocyclops", "supertiltbro:1", "boxing")
SPARRERS, SECONDS, SEED, EVERY = ((0,), (1,), (0, 1), (0, 1)), 300, 1000, 8
Sample = tuple[Frames, Boxes, list[float], Boxes | None, list[float]]


def points(frame: Frames) -> list[float]:
    """IK+ lights a blue disc for each of six points, in a corner of the screen."""
    lit = (frame[6:18, :, 2] > frame[6:18, :, 0].astype(int) + 40).view(np.uint8)
    discs = [cv2.connectedComponents(cv2.erode(half, np.ones((3, 3))))[0] - 1 for half in np.hsplit(lit, 2)]
    return [1 - count / 6 for count in reversed(discs)]


def bars(frame: Frames) -> list[float]:
    """Two Cyclops has a bar for each player, of nine green segments that are three pixels apart."""
    row = frame[31].astype(int)
    return [float((row[first : first + 27 : 3, 1] > 90).mean()) for first in (43, 251)]


DISPLAYS: dict[str, Callable[[Frames], list[float]]] = {"ikplus": points, "twocyclops": bars}


def run_discover(spec: LibretroSpec, start: str, out: Path) -> str:
    options = ["--core", spec.core, "--rom", spec.rom, "--out", str(out)]
    if start:
        with Console(spec.model_copy(update={"options": {}}), out.parent) as console:
            state = read_start(spec.starts[int(start) - 1], console, out.parent)
            out.with_suffix(".state").write_bytes(state.core)
        options += ["--state", str(out.with_suffix(".state"))]
    used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run([sys.executable, "-m", "wantofight.cli.main", "discover", *options], capture_output=True)
    verdict = done.stderr.decode().strip().splitlines()[-1] if done.returncode else "passes verify"
    return f"{sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used:.0f} CPU s, {verdict}"


def shapes(frame: Frames, stage: Frames, found: Boxes) -> Boxes | None:
    """On a stage that stands still, the two large shapes in the order of `found`. None while the fighters touch."""
    stats = cv2.connectedComponentsWithStats(differing(frame, stage).view(np.uint8))[2][1:]
    large = stats[stats[:, 4] > frame[..., 0].size / 200, :4].astype(float)
    boxes = np.hstack([large[:, :2], large[:, :2] + large[:, 2:]])
    return boxes[boxes[:, 0].argsort()][found[:, 0].argsort().argsort()] if len(boxes) == 2 else None


class Judge:
    def __init__(self, rig: Rig, known: LibretroSpec, margin: Boxes) -> None:
        self.rig, self.known, self.margin = rig, known, margin
        self.values = [value for player in known.players or () for value in player.values()]
        self.values += [*known.in_fight, *(test for group in known.round_over for test in group)]

    def memory(self, ram: Bytes) -> dict[int, int]:
        return dict(next(memories(ram[None], self.values, self.known.ram)))

    def sample(self) -> Sample:
        """The picture, the file's boxes and health, and the right ones."""
        fighters, memory, layout = self.rig.telemetry.players, self.memory(self.rig.ram()), self.known.ram
        players, frame = self.known.players or (), self.rig.frame
        boxes = np.array([one.box(layout, memory) for one in players]) - self.margin if players else None
        health = [max(one.health.read(layout, memory), 0) for one in players if one.health]
        health = DISPLAYS[self.known.name](frame) if self.known.name in DISPLAYS else health
        return frame, np.array([one.box for one in fighters]), [one.health or 0 for one in fighters], boxes, health

    def is_over(self) -> bool:
        memory, layout = self.memory(self.rig.ram()), self.known.ram
        groups = (all(test.holds(layout, memory) for test in group) for group in self.known.round_over)
        return any(groups) or bool(self.known.unmet(memory))

    def report(self) -> str:
        rig, fps = self.rig, self.rig.info.fps
        walls, fights, delays = [self.sample() for _ in tour(rig, 2 * TOUR_STATES, SEED)], [], []
        for seed, sparrers in enumerate(SPARRERS, start=SEED):
            samples, over = list[Sample](), list[bool]()

            def go_on(samples: list[Sample] = samples, over: list[bool] = over) -> bool:
                if not len(over) % EVERY:
                    samples.append(self.sample())
                over.append(self.is_over())
                return not any(over[: -round(3 * fps)])

            bout = play_bout(rig, sparrers, seed, SECONDS, go_on)
            if (is_end := np.array(over) | ~bout.in_scene * (not self.values)).any():
                end, marks = int(is_end.argmax()), np.flatnonzero(bout.round_over)
                delays.append(f"{(marks[0] - end) / fps:+.1f}" if len(marks) else "missed")
                samples = samples[: end // EVERY]
            elif bout.round_over.any():
                delays.append("false")
            fights += samples
        stage = np.median([frame for frame, *_ in walls], axis=0).astype(np.uint8)
        lines = []
        for name, samples in (("wall to wall", walls), ("sparring", fights)):
            pairs = [(got, shapes(frame, stage, got) if due is None else due) for frame, got, _, due, _ in samples]
            got, due = np.array([pair for pair in pairs if pair[1] is not None]).swapaxes(0, 1)
            centres = (due[..., :2] + due[..., 2:]) / 2
            inside = ((got[..., :2] <= centres) & (centres <= got[..., 2:])).all(axis=-1).mean(axis=0)
            right = (overlap(got, due) >= 0.5).mean(axis=0)
            lines.append(f"{name}: right {right.round(2)}, centre inside {inside.round(2)} of {len(got)}")
        errors = np.array([np.subtract(got, due) for _, _, got, _, due in fights])
        lines.append(f"health within 0.01 in {(np.abs(errors).max(axis=1) < 0.01).mean():.1%} of {len(errors)}")
        return "; ".join([*lines, f"seconds from each round's end to its mark: {' '.join(delays)}"])


def judge(path: Path, known: LibretroSpec) -> str:
    with Rig(read_yaml(path), path.parent) as rig, Console(known, path.parent) as console:
        # The built-in file may show the overscan.
        margin = np.tile(np.subtract(console.booted.frame.shape[1::-1], rig.size) / 2, 2)
        return Judge(rig, known, margin).report() if rig.spec.players else "no boxes"


if __name__ == "__main__":
    (folder := Path(sys.argv[1]).resolve()).mkdir(parents=True, exist_ok=True)
    for game in sys.argv[3:] or GAMES:
        name, _, number = game.partition(":")
        built_in = read_spec(str(game_file(name)))
        if not built_in.rom.startswith("package:"):
            built_in = built_in.model_copy(update={"rom": str(Path(sys.argv[2], built_in.rom).resolve())})
        file = folder / f"{name}{number}.yaml"
        timing = "" if file.exists() else run_discover(built_in, number, file)
        print(game, timing, judge(file, built_in) if file.exists() else "", sep=" | ", flush=True)
