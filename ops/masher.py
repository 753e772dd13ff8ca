"""Counts the rounds that a scripted button masher wins against each difficulty of an engine's trained opponent.

python ops/masher.py [ENGINE] [--rounds 100] [--seed 0]
"""

import argparse
from collections.abc import Iterator

import numpy as np

from wantofight.agents.opponent import Opponent
from wantofight.agents.reward_reader import RewardReader
from wantofight.agents.rounds import EngineRounds
from wantofight.api import Engine
from wantofight.cli.printing import print_json
from wantofight.episodes.keys import ATTACK_KEYS, Key, Keys, chord
from wantofight.play.computer import DIFFICULTIES, Difficulty, seeing

_TOWARD = 2 / 3


def masher(rounds: EngineRounds, random: np.random.Generator) -> Iterator[Keys]:
    """Taps a random attack about four times a second, mostly while it holds toward the other fighter."""
    while True:
        own, other = rounds.telemetry(0).players
        toward = Key.RIGHT if other.centre[0] > own.centre[0] else Key.LEFT
        direction = toward if random.random() < _TOWARD else Key(int(random.integers(4)))
        for attack in ([ATTACK_KEYS[random.integers(len(ATTACK_KEYS))]], []):
            yield from [chord(direction, *attack)] * random.integers(2, 6)


def measure(rounds: EngineRounds, opponent: Opponent, difficulty: Difficulty, seeds: range) -> dict[str, float]:
    def computer(seed: int) -> Iterator[Keys]:
        other, own = (rounds.names[identity] for identity in rounds.identities[0])
        keys = seeing(opponent.seat(own, other, seed), difficulty, seed)
        while True:
            yield keys(rounds.frames[0])

    leads, seconds = [], []
    for seed in seeds:
        rounds.reset(0, seed)
        players = [masher(rounds, np.random.default_rng([seed, 2])), computer(seed)]
        while not (rounds.over[0] or rounds.cut_short[0]):
            rounds.step([players])
        leads.append(rounds.health[0, 0] - rounds.health[0, 1])
        seconds.append(rounds.chunks[0] * 8 / rounds.info.fps)
    won, lost = (int(np.sum(np.sign(leads) == sign)) for sign in (1, -1))
    return {"won": won, "drawn": len(leads) - won - lost, "lost": lost, "median_seconds": float(np.median(seconds))}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", nargs="?", default="tournament")
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0, help="the first round's")
    options = parser.parse_args()
    engine = Engine.load(options.engine, backend="onnx")
    if (trained := Opponent.of(engine.bundle)) is None:
        parser.error("That engine has no trained opponent. `wantofight equip` trains one.")
    played, numbers = (
        EngineRounds(engine, RewardReader.of(engine.bundle), 1),
        range(options.seed, options.seed + options.rounds),
    )
    print_json({difficulty: measure(played, trained, difficulty, numbers) for difficulty in DIFFICULTIES})
