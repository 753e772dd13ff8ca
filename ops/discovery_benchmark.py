"""Times `wantofight discover` from power-on, and judges its boxes on play that it has not seen. See docs/discover.md.

python ops/discovery_benchmark.py FOLDER [GAME ...], where a game is `duel` or the name of a ROM in ale-py.
A game whose file is already in FOLDER is only judged.
"""

import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np

from wantofight.collectors.checks.pads import colours
from wantofight.collectors.checks.reactions import Moment, Sighting, bounds, differing, scatter
from wantofight.collectors.discovery.survey import overlap
from wantofight.collectors.game_file import load_game, read_spec
from wantofight.episodes.frames import Frames
from wantofight.episodes.game import Box

GAMES = ("boxing", "combat", "ice_hockey", "joust", "space_war", "tennis", "duel")
MOMENTS, A_ROUND, SEED = 120, 60, 1000


def run_discover(game: str, out: Path) -> str:
    core, rom = "stella", f"package:ale_py/roms/{game}.bin"
    if game == "duel":
        source = shutil.copy(Path(__file__).parents[1] / "tests/collectors/discovery/duel.s", out.parent)
        core, rom = "fceumm", str(out.with_suffix(".nes"))
        subprocess.run(["cl65", "-t", "none", "--start-addr", "0xBFF0", "-o", rom, source], check=True)
    began, used = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, "-m", "wantofight.cli.main", "discover", "--core", core, "--rom", rom]
    done = subprocess.run([*command, "--out", out], capture_output=True, text=True)
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
    verdict = done.stderr.strip().splitlines()[-1] if done.returncode else "passes verify"
    return f"{cpu:.0f} CPU s, {time.monotonic() - began:.0f} s, {verdict}"


def sprite_box(seen: Sighting, frame: Frames, plate: Frames) -> Box:
    """The drawn shape that the changed pixels belong to: what is neither the stage nor one of its main colours."""
    shades, counts = np.unique(colours(plate), return_counts=True)
    is_stage = np.isin(colours(frame), shades[counts > 0.015 * counts.sum()]).reshape(frame.shape[:2])
    drawn = differing(frame, plate) & ~is_stage
    shapes = cv2.connectedComponents(cv2.dilate(drawn.view(np.uint8), np.ones((3, 3), np.uint8)))[1] * drawn
    touched = np.bincount(shapes[seen.changed], minlength=2)[1:]
    return bounds(shapes == touched.argmax() + 1) if touched.any() else seen.reach


def judge(path: Path) -> str:
    if not (players := read_spec(str(path)).players):
        return "no boxes"
    seen: list[list[tuple[Sighting, Frames, Box]]] = [[], []]
    with load_game(str(path)) as game:
        for _ in scatter(game, MOMENTS, A_ROUND, SEED):
            moment = Moment(game)
            for player, sightings in enumerate(seen):
                if sprite := moment.sighting(player):
                    sightings.append(
                        (sprite, moment.frames[sprite.row], moment.telemetry[sprite.row].players[player].box)
                    )
    plate = np.median([frame for _, frame, _ in seen[0][::3]], axis=0).astype(np.uint8)
    lines = []
    for sightings in seen:
        boxes = np.array([box for _, _, box in sightings])
        truths = [[sprite_box(sprite, frame, plate), sprite.reach] for sprite, frame, _ in sightings]
        shape, patch = (overlap(boxes[:, None], np.array(truths, float)) >= 0.5).mean(axis=0)
        lines.append(f"shape {shape:.0%}, patch {patch:.0%} of {len(boxes)}")
    health = [player.health and player.health.address for player in players]
    return f"{'; '.join(lines)}; health at {health}"


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or GAMES:
        file = folder / f"{name}.yaml"
        timing = "" if file.exists() else run_discover(name, file)
        print(name, timing, judge(file) if file.exists() else "", sep=" | ", flush=True)
