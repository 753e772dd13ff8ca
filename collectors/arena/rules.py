"""Arena's rules: whole numbers on a 64x48 grid, one tick a frame, and no randomness."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from ...episodes.keys import Key, Keys

WIDTH, HEIGHT, GROUND = 64, 48, 44
MARGIN = 6
FULL_HEALTH = 24
MARKS = (18, 46)
JUMP_FRAMES, JUMP_HEIGHT = 20, 15
PUSH_DISTANCE = 8
HALF_BODY = 4
BLOCK_FRAMES, DOWN_FRAMES, KO_FRAMES, READY_FRAMES = 6, 24, 40, 16

Action = Literal[
    "idle", "walk", "crouch", "jump", "block", "hit", "down", "ko",
    "light_punch", "light_kick", "heavy_punch", "heavy_kick", "throw",
]  # fmt: skip
Stance = Literal["stand", "crouch", "air"]
Phase = Literal["startup", "active", "recovery"]


@dataclass(frozen=True)
class Attack:
    key: Key
    startup: int
    active: int
    recovery: int
    reach: int
    damage: int
    stun: int
    knockback: int
    heights: dict[Stance, int]
    """How far above the attacker's feet the blow lands."""
    knocks_down: bool = False

    def phase(self, clock: int) -> Phase:
        return "startup" if clock < self.startup else "active" if clock < self.startup + self.active else "recovery"


_PUNCH: dict[Stance, int] = {"stand": 15, "crouch": 9, "air": 9}
_KICK: dict[Stance, int] = {"stand": 9, "crouch": 2, "air": 4}
# In order of precedence, when several attack keys are held.
ATTACKS: dict[Action, Attack] = {
    "heavy_kick": Attack(Key.HEAVY_KICK, 4, 6, 4, 13, 4, DOWN_FRAMES, 7, _KICK, knocks_down=True),
    "heavy_punch": Attack(Key.HEAVY_PUNCH, 4, 5, 3, 13, 4, 12, 6, _PUNCH),
    "light_kick": Attack(Key.LIGHT_KICK, 2, 5, 3, 11, 2, 8, 3, _KICK),
    "light_punch": Attack(Key.LIGHT_PUNCH, 2, 4, 2, 10, 2, 7, 3, _PUNCH),
}
_FREE = ("idle", "walk", "crouch", "jump")
BODY_HEIGHT: dict[Stance, int] = {"stand": 22, "crouch": 14, "air": 20}


@dataclass
class Fighter:
    x: int
    facing: int
    health: int = FULL_HEALTH
    action: Action = "idle"
    clock: int = 0
    """Frames since the action began."""
    duration: int = 0
    """Frames that an attack or a stun lasts."""
    crouched: bool = False
    air_clock: int = 0
    """Frames since take-off, or 0 on the ground."""
    drift: int = 0
    slide: int = 0
    """Signed knockback still to travel."""
    has_hit: bool = False

    @property
    def y(self) -> int:
        return round(4 * JUMP_HEIGHT * self.air_clock * (JUMP_FRAMES - self.air_clock) / JUMP_FRAMES**2)

    @property
    def stance(self) -> Stance:
        return "air" if self.air_clock else "crouch" if self.crouched else "stand"

    @property
    def floored(self) -> bool:
        return self.action in ("down", "ko")

    def begin(self, action: Action, duration: int = 0) -> None:
        self.action, self.duration, self.clock, self.has_hit = action, duration, 0, False


class Blow(NamedTuple):
    victim: Fighter
    attack: Attack
    direction: int
    blocked: bool


@dataclass
class Fight:
    fighters: list[Fighter]
    scroll: int = 0
    """How much wider than the screen the stage is."""
    camera: int = 0
    tick: int = 0
    intermission: int = 0
    """Frames until the next round, after a KO."""
    round_over: bool = False

    def advance(self, keys: Keys) -> None:
        """Apply one row of keys [2, 8]."""
        self.tick += 1
        self.round_over = self.intermission == 1
        rows: list[list[bool]] = (keys & (not self.intermission)).tolist()
        if self.intermission:
            self.intermission -= 1
            if self.intermission == READY_FRAMES:
                self._return_to_marks()
        for player, row in enumerate(rows):
            self._control(player, row)
        for fighter in self.fighters:
            _move(fighter)
        self._separate()
        # All blows are judged before any lands, so simultaneous attacks trade.
        for blow in [] if self.intermission else self._blows(rows):
            _suffer(*blow)
            if not blow.victim.health:
                self.intermission = KO_FRAMES + READY_FRAMES
        self._end_frame()

    def _control(self, player: int, row: list[bool]) -> None:
        _act(self.fighters[player], self.fighters[1 - player], row)

    def _blows(self, rows: list[list[bool]]) -> list[Blow]:
        blows = []
        for attacker, victim, row in zip(self.fighters, self.fighters[::-1], rows[::-1], strict=True):
            if _connects(attacker, victim):
                attacker.has_hit = True
                blows.append(Blow(victim, ATTACKS[attacker.action], attacker.facing, _blocks(attacker, victim, row)))
        return blows

    def _end_frame(self) -> None:
        """A stage with more rules applies them here."""

    def _return_to_marks(self) -> None:
        self.camera = self.scroll // 2
        self.fighters = [Fighter(self.camera + MARKS[0], 1), Fighter(self.camera + MARKS[1], -1)]

    def _separate(self) -> None:
        first, second = self.fighters
        solid = not any(fighter.air_clock or fighter.floored for fighter in self.fighters)
        if solid and abs(first.x - second.x) < PUSH_DISTANCE:
            side = _sign(second.x - first.x) or first.facing
            first.x -= side
            second.x += side
        centred = min(max((first.x + second.x - WIDTH) // 2, 0), self.scroll)
        self.camera += _sign(centred - self.camera)
        for fighter in self.fighters:
            fighter.x = min(max(fighter.x, self.camera + MARGIN), self.camera + WIDTH - MARGIN)


def _sign(value: int) -> int:
    return (value > 0) - (value < 0)


def _act(fighter: Fighter, opponent: Fighter, row: list[bool]) -> None:
    fighter.clock += 1
    if fighter.air_clock:
        fighter.air_clock = (fighter.air_clock + 1) % JUMP_FRAMES
    if not fighter.air_clock:
        fighter.drift = 0
    if fighter.action == "ko" or fighter.clock < fighter.duration:
        return
    if not fighter.air_clock:
        fighter.facing = _sign(opponent.x - fighter.x) or fighter.facing
        fighter.crouched = row[Key.CROUCH]
        fighter.air_clock = int(row[Key.JUMP])
        fighter.drift = 0 if fighter.crouched else row[Key.RIGHT] - row[Key.LEFT]
    for name, attack in ATTACKS.items():
        if row[attack.key]:
            fighter.begin(name, attack.startup + attack.active + attack.recovery)
            if not fighter.air_clock:
                fighter.drift = 0
            return
    fighter.begin(
        "jump" if fighter.air_clock else "crouch" if fighter.crouched else "walk" if fighter.drift else "idle"
    )


def _move(fighter: Fighter) -> None:
    push = _sign(fighter.slide)
    fighter.slide -= push
    fighter.x += fighter.drift + push


def _connects(attacker: Fighter, victim: Fighter) -> bool:
    attack = ATTACKS.get(attacker.action)
    if attack is None or attacker.has_hit or attack.phase(attacker.clock) != "active" or victim.floored:
        return False
    ahead = (victim.x - attacker.x) * attacker.facing
    height = attacker.y + attack.heights[attacker.stance] - victim.y
    return 0 <= ahead <= attack.reach + HALF_BODY and 0 <= height <= BODY_HEIGHT[victim.stance]


def can_block(victim: Fighter, row: list[bool], direction: int) -> bool:
    """Whether it is free and on the ground, and holds away from a blow that travels in `direction`."""
    holds_away = row[Key.RIGHT] - row[Key.LEFT] == direction
    return holds_away and not victim.air_clock and victim.action in (*_FREE, "block")


def _blocks(attacker: Fighter, victim: Fighter, row: list[bool]) -> bool:
    """A sweep must be blocked crouching, and an air attack standing."""
    sweep = attacker.stance == "crouch" and attacker.action.endswith("kick")
    right_height = not sweep if victim.stance == "stand" else attacker.stance != "air"
    return right_height and can_block(victim, row, attacker.facing)


def _suffer(victim: Fighter, attack: Attack, direction: int, blocked: bool) -> None:
    victim.drift, victim.facing = 0, -direction
    victim.slide = direction * (2 if blocked else attack.knockback)
    if blocked:
        victim.begin("block", BLOCK_FRAMES)
        return
    victim.health = max(victim.health - attack.damage, 0)
    if not victim.health:
        victim.begin("ko")
    elif attack.knocks_down or victim.air_clock:
        victim.begin("down", DOWN_FRAMES)
    else:
        victim.begin("hit", attack.stun)
