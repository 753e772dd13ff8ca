"""Arena behind the Game interface: seeded starts, saved states, telemetry and frames at any size."""

from collections.abc import Sequence
from functools import cached_property
from itertools import permutations
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError

from ...episodes.errors import WanToFightError, explain
from ...episodes.frames import Frames, Size
from ...episodes.game import FighterTelemetry, Game, GameInfo, Start, Telemetry, check_identities
from ...episodes.keys import FPS, PLAYERS, ROW, as_keys
from ...episodes.stored import Config
from .canvas import to_pixels
from .poses import pose_of
from .roster import ROSTER
from .rules import ATTACKS, FULL_HEALTH, GROUND, HEIGHT, MARGIN, WIDTH, Fight, Fighter
from .scenery import Scenery
from .sprites import SPRITE_HEIGHT, SPRITE_WIDTH, Sprite, portrait, sprite

ArenaStage = Literal["still", "scrolling"]
DEFAULT_SIZE = (512, 384)
_SCROLL = {"still": 0, "scrolling": 32}
_START_GAPS = (12, 37)
# Seeds go round every pair of identities, so an engine's first starts hold them all. The stride is a prime.
_PAIRS, _PAIR_STRIDE = list(permutations(ROSTER, PLAYERS)), 17


class _State(Config):
    format: Literal[1] = 1
    characters: tuple[str, str]
    fight: Fight


class Arena(Game):
    matchups = len(_PAIRS)

    def __init__(self, size: Size = DEFAULT_SIZE, stage: ArenaStage = "still") -> None:
        self.size = size
        self.info = GameInfo(name="arena", variant=stage, fps=FPS)
        self._scenery = Scenery(size, _SCROLL[stage])
        self._state = self._pick(0)

    @cached_property
    def portraits(self) -> dict[str, Frames]:
        return {name: portrait(look) for name, look in ROSTER.items()}

    @property
    def telemetry(self) -> Telemetry:
        players = []
        across, down = self.size[0] / WIDTH, self.size[1] / HEIGHT
        for fighter, picture, x, y in self._placed():
            left, top, right, bottom = picture.box
            box = max(x + left, 0) * across, (y + top) * down, min(x + right, WIDTH) * across, (y + bottom) * down
            players.append(FighterTelemetry(box, fighter.health / FULL_HEALTH, fighter.action))
        return Telemetry(tuple(players), self._state.fight.round_over)

    def reset(self, seed: int = 0, *, state: bytes | None = None, characters: Sequence[str] | None = None) -> Start:
        chosen = self._pick(seed) if state is None else self._parse(state)
        if characters is not None:
            check_identities(characters, list(ROSTER))
            chosen = chosen.model_copy(update={"characters": tuple(characters)})
        self._state = chosen
        return self._start(self._draw(), chosen.characters)

    def step(self, keys: ArrayLike) -> Frames:
        self._state.fight.advance(as_keys(keys, ROW))
        return self._draw()

    def save_state(self) -> bytes:
        return self._state.model_dump_json().encode()

    def _pick(self, seed: int) -> _State:
        random = np.random.default_rng(seed)
        first, second = _PAIRS[(1 + seed * _PAIR_STRIDE) % len(_PAIRS)]
        gap = int(random.integers(*_START_GAPS))
        camera = self._scenery.scroll // 2
        left = camera + int(random.integers(MARGIN, WIDTH - MARGIN - gap + 1))
        fighters = [Fighter(left, 1), Fighter(left + gap, -1)]
        if random.random() < 0.5:
            fighters.reverse()
        return _State(characters=(first, second), fight=Fight(fighters, self._scenery.scroll, camera))

    def _parse(self, state: bytes) -> _State:
        try:
            parsed = _State.model_validate_json(state)
        except ValidationError as error:
            raise WanToFightError(f"That is not a saved state of Arena: {explain(error)}.") from None
        check_identities(parsed.characters, list(ROSTER))
        if parsed.fight.scroll != self._scenery.scroll:
            raise WanToFightError(f"That state was not saved on Arena's {self.info.variant} stage. Open the other one.")
        return parsed

    def _placed(self) -> list[tuple[Fighter, Sprite, int, int]]:
        """Each fighter, its sprite, and the sprite's top left corner on the screen's grid."""
        fight = self._state.fight
        return [
            (
                fighter,
                sprite(ROSTER[name], pose_of(fighter), fighter.facing, self.size),
                fighter.x - fight.camera - SPRITE_WIDTH // 2,
                GROUND - fighter.y - SPRITE_HEIGHT,
            )
            for name, fighter in zip(self._state.characters, fight.fighters, strict=True)
        ]

    def _draw(self) -> Frames:
        frame = self._scenery.backdrop(self._state.fight)
        # An attacker is drawn in front. Depth never depends on which player a fighter is.
        for _, picture, x, y in sorted(self._placed(), key=lambda placed: (placed[0].action in ATTACKS, placed[2:])):
            picture.layer.paint(frame, *to_pixels(x, y, self.size))
        self._scenery.overlay(frame, self._state.fight)
        return np.asarray(np.minimum(frame + 0.5, 255), np.uint8)
