"""The rules that Arena's tournament stage adds: a round clock, and a projectile that is thrown by a motion."""

import math
from dataclasses import dataclass, field

from ...episodes.keys import FPS, PLAYERS, Key
from .rules import BODY_HEIGHT, HALF_BODY, KO_FRAMES, READY_FRAMES, WIDTH, Attack, Blow, Fight, can_block

ROUND_SECONDS = 60
MOTION_FRAMES = 9
"""Down, forward and a punch must all fall within this many."""
SPEED, RADIUS, ALTITUDE = 2, 2, 11
THROW = Attack(Key.LIGHT_PUNCH, 6, 8, 6, 8, 2, 9, 3, {"stand": ALTITUDE})
"""The projectile leaves as the startup ends, from `reach` ahead of the thrower."""


@dataclass
class Projectile:
    x: int
    heading: int


@dataclass
class Motion:
    since_down: int = MOTION_FRAMES
    forward: bool = False
    """Whether forward has been held since down was let go."""

    def completed_by(self, row: list[bool], facing: int) -> bool:
        self.since_down = 0 if row[Key.CROUCH] else min(self.since_down + 1, MOTION_FRAMES)
        self.forward = self.since_down > 0 and (self.forward or row[Key.RIGHT] - row[Key.LEFT] == facing)
        return self.forward and self.since_down < MOTION_FRAMES and (row[Key.LIGHT_PUNCH] or row[Key.HEAVY_PUNCH])


@dataclass
class Tournament(Fight):
    frames_left: int = ROUND_SECONDS * FPS
    projectiles: list[Projectile | None] = field(default_factory=lambda: [None] * PLAYERS)
    """Each player has one at a time."""
    motions: list[Motion] = field(default_factory=lambda: [Motion() for _ in range(PLAYERS)])

    @property
    def seconds_left(self) -> int:
        return math.ceil(self.frames_left / FPS)

    def _control(self, player: int, row: list[bool]) -> None:
        fighter = self.fighters[player]
        super()._control(player, row)
        completed = self.motions[player].completed_by(row, fighter.facing)
        begins_punch = fighter.clock == 0 and fighter.action.endswith("punch") and fighter.stance == "stand"
        if completed and begins_punch and self.projectiles[player] is None:
            fighter.begin("throw", THROW.startup + THROW.active + THROW.recovery)

    def _blows(self, rows: list[list[bool]]) -> list[Blow]:
        self._fly()
        blows = super()._blows(rows)
        for player, projectile in enumerate(self.projectiles):
            victim = self.fighters[1 - player]
            if projectile is None or victim.floored or abs(projectile.x - victim.x) > HALF_BODY:
                continue
            if 0 <= ALTITUDE - victim.y <= BODY_HEIGHT[victim.stance]:
                heading, self.projectiles[player] = projectile.heading, None
                blows.append(Blow(victim, THROW, heading, can_block(victim, rows[1 - player], heading)))
        return blows

    def _fly(self) -> None:
        for player, (fighter, projectile) in enumerate(zip(self.fighters, self.projectiles, strict=True)):
            if projectile is not None:
                projectile.x += SPEED * projectile.heading
                if not 0 < projectile.x - self.camera < WIDTH:
                    self.projectiles[player] = None
            elif fighter.action == "throw" and fighter.clock == THROW.startup:
                self.projectiles[player] = Projectile(fighter.x + THROW.reach * fighter.facing, fighter.facing)
        one, other = self.projectiles
        if one and other and one.heading == -other.heading and 0 < (other.x - one.x) * one.heading <= 2 * RADIUS:
            self.projectiles = [None] * PLAYERS

    def _end_frame(self) -> None:
        if not self.intermission and not self.round_over:
            self.frames_left -= 1
            self.intermission = 0 if self.frames_left else KO_FRAMES + READY_FRAMES
        if self.intermission:
            self.projectiles = [None] * PLAYERS

    def _return_to_marks(self) -> None:
        super()._return_to_marks()
        self.frames_left = ROUND_SECONDS * FPS
