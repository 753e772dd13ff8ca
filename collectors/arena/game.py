"""Arena behind the Game interface: seeded starts, saved states, telemetry and frames at any size."""

from collections.abc import Sequence
from functools import cached_property
from itertools import permutations
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from pydantic import TypeAdapter, ValidationError

from ...episodes.errors import WanToFightError, explain
from ...episodes.frames import Frames, Size
from ...episodes.game import Box, FighterTelemetry, Game, GameInfo, Start, Telemetry, check_identities
from ...episodes.keys import FPS, PLAYERS, ROW, as_keys
from ...episodes.stored import Config
from .canvas import to_pixels
from .hall import Hall, box_of
from .poses import pose_of
from .roster import ROSTER, STREET_ROSTER
from .rules import ATTACKS, FULL_HEALTH, GROUND, HEIGHT, MARGIN, WIDTH, Fight, Fighter
from .scenery import Scenery
from .sprites import SPRITE_HEIGHT, SPRITE_WIDTH, Sprite, portrait, sprite
from .street import IDLE_FRAMES, Backdrop, Condition, Street
from .tournament import Tournament
from .town import Town

ArenaStage = Literal["still", "scrolling", "tournament", "street"]
DEFAULT_SIZE = (512, 384)
_SCROLL = {"still": 0, "scrolling": 32, "tournament": 32, "street": 0}
_RULES: dict[ArenaStage, type[Fight]] = {"tournament": Tournament, "street": Street}
_START_GAPS = (12, 37)
# Seeds go round every pair of identities, so an engine's first starts hold them all. The stride is a prime.
_PAIRS, _PAIR_STRIDE = list(permutations(ROSTER, PLAYERS)), 17


class _State(Config):
    format: Literal[1] = 1
    characters: tuple[str, str]
    fight: Fight


class _TournamentState(_State):
    stage: Literal["tournament"] = "tournament"
    fight: Tournament


class _StreetState(_State):
    stage: Literal["street"] = "street"
    fight: Street


def new_fight(stage: ArenaStage, fighters: list[Fighter], camera: int = 0) -> Fight:
    return _RULES.get(stage, Fight)(fighters, _SCROLL[stage], camera)


_STATES: TypeAdapter[_State] = TypeAdapter(_State | _TournamentState | _StreetState)


class Arena(Game):
    matchups = len(_PAIRS)

    def __init__(self, size: Size = DEFAULT_SIZE, stage: ArenaStage = "still") -> None:
        self.size, self._stage, self.throws = size, stage, stage == "tournament"
        self.info = GameInfo(name="arena", variant=stage, fps=FPS)
        self._looks = STREET_ROSTER if stage == "street" else ROSTER
        self._scenery: Any = (
            Town(size) if stage == "street" else (Hall if self.throws else Scenery)(size, _SCROLL[stage])
        )
        self._state = self._pick(0)

    @cached_property
    def portraits(self) -> dict[str, Frames]:
        return {name: portrait(look) for name, look in self._looks.items()}

    @property
    def telemetry(self) -> Telemetry:
        fight, players = self._state.fight, []
        flying = fight.projectiles if isinstance(fight, Tournament) else [None] * PLAYERS
        for (fighter, picture, x, y), projectile in zip(self._placed(), flying, strict=True):
            left, top, right, bottom = picture.box
            box, health = self._in_pixels(x + left, y + top, x + right, y + bottom), fighter.health / FULL_HEALTH
            thrown = None if projectile is None else self._in_pixels(*box_of(projectile, fight.camera))
            players.append(FighterTelemetry(box, health, fighter.action, thrown))
        clock = fight.seconds_left if isinstance(fight, Tournament) else None
        return Telemetry(tuple(players), fight.round_over, clock)

    def _in_pixels(self, left: float, top: float, right: float, bottom: float) -> Box:
        across, down = self.size[0] / WIDTH, self.size[1] / HEIGHT
        return max(left, 0) * across, top * down, min(right, WIDTH) * across, bottom * down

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
        camera = _SCROLL[self._stage] // 2
        left = camera + int(random.integers(MARGIN, WIDTH - MARGIN - gap + 1))
        fighters = [Fighter(left, 1), Fighter(left + gap, -1)]
        if random.random() < 0.5:
            fighters.reverse()
        fight = new_fight(self._stage, fighters, camera)
        if isinstance(fight, Tournament):
            return _TournamentState(characters=(first, second), fight=fight)
        if isinstance(fight, Street):
            backdrops = get_args(Backdrop)
            # Backdrops alternate, and each pair meets on the other one when the seeds come round again.
            fight.backdrop = backdrops[(seed + seed // len(_PAIRS)) % len(backdrops)]
            fight.conditions = [Condition(idle_clock=int(random.integers(IDLE_FRAMES))) for _ in fighters]
            return _StreetState(characters=(first, second), fight=fight)
        return _State(characters=(first, second), fight=fight)

    def _parse(self, state: bytes) -> _State:
        try:
            parsed = _STATES.validate_json(state)
        except ValidationError as error:
            raise WanToFightError(f"That is not a saved state of Arena: {explain(error)}.") from None
        check_identities(parsed.characters, list(ROSTER))
        if (type(parsed), parsed.fight.scroll) != (type(self._state), _SCROLL[self._stage]):
            raise WanToFightError(f"That state was not saved on Arena's {self.info.variant} stage. Open its own.")
        return parsed

    def _placed(self) -> list[tuple[Fighter, Sprite, int, int]]:
        """Each fighter, its sprite, and the sprite's top left corner on the screen's grid."""
        fight = self._state.fight
        clocks = [one.idle_clock for one in fight.conditions] if isinstance(fight, Street) else [0] * PLAYERS
        return [
            (
                fighter,
                sprite(self._looks[name], pose_of(fighter, idle_clock), fighter.facing, self.size),
                fighter.x - fight.camera - SPRITE_WIDTH // 2,
                GROUND - fighter.y - SPRITE_HEIGHT,
            )
            for name, fighter, idle_clock in zip(self._state.characters, fight.fighters, clocks, strict=True)
        ]

    def _draw(self) -> Frames:
        frame = self._scenery.backdrop(self._state.fight)
        # An attacker is drawn in front. Depth never depends on which player a fighter is.
        for _, picture, x, y in sorted(self._placed(), key=lambda placed: (placed[0].action in ATTACKS, placed[2:])):
            picture.layer.paint(frame, *to_pixels(x, y, self.size))
        self._scenery.overlay(frame, self._state.fight)
        return np.asarray(np.minimum(frame + 0.5, 255), np.uint8)
