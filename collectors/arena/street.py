"""What Arena's street stage keeps beside the fight: its backdrop, idle loops, stamina and sparks.

None of it changes what a fighter can do.
"""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from ...episodes.keys import PLAYERS, Keys
from .rules import ATTACKS, HALF_BODY, Blow, Fight

Backdrop = Literal["market", "harbour"]
IDLE_FRAMES, SPARK_FRAMES = 24, 6
FULL_STAMINA, REFILL_FRAMES = 16, 6
"""An attack spends as much as the damage that it can do, and one point returns in this many frames with no attack."""


@dataclass
class Spark:
    x: int
    y: int
    """Above the ground."""
    blocked: bool
    age: Annotated[int, Field(ge=0, lt=SPARK_FRAMES)] = 0


@dataclass
class Condition:
    stamina: int = FULL_STAMINA
    rested: int = 0
    """Frames towards the next point of stamina."""
    idle_clock: int = 0
    """The frame of the idle loop, which starts again whenever the fighter comes to a stand."""


@dataclass
class Street(Fight):
    backdrop: Backdrop = "market"
    conditions: list[Condition] = field(default_factory=lambda: [Condition() for _ in range(PLAYERS)])
    sparks: list[Spark] = field(default_factory=list)

    def advance(self, keys: Keys) -> None:
        for spark in self.sparks:
            spark.age += 1
        self.sparks = [spark for spark in self.sparks if spark.age < SPARK_FRAMES]
        super().advance(keys)

    def _control(self, player: int, row: list[bool]) -> None:
        fighter, condition = self.fighters[player], self.conditions[player]
        was_idle = fighter.action == "idle"
        super()._control(player, row)
        condition.idle_clock = (condition.idle_clock + 1) % IDLE_FRAMES if was_idle else 0
        if fighter.action not in ATTACKS:
            points, condition.rested = divmod(condition.rested + 1, REFILL_FRAMES)
            condition.stamina = min(condition.stamina + points, FULL_STAMINA)
        elif fighter.clock == 0:
            condition.stamina, condition.rested = max(condition.stamina - ATTACKS[fighter.action].damage, 0), 0

    def _blows(self, rows: list[list[bool]]) -> list[Blow]:
        blows = super()._blows(rows)
        for victim, attack, direction, blocked in blows:
            attacker = self.fighters[victim is self.fighters[0]]
            height = attacker.y + attack.heights[attacker.stance]
            self.sparks.append(Spark(victim.x - direction * HALF_BODY, height, blocked))
        return blows

    def _return_to_marks(self) -> None:
        super()._return_to_marks()
        self.conditions = [Condition() for _ in range(PLAYERS)]
