"""Skeletons for every state of a fighter, facing right, with x forward and y up from the feet."""

from typing import NamedTuple

from .rules import ATTACKS, JUMP_FRAMES, Action, Fighter, Phase, Stance
from .street import IDLE_FRAMES
from .tournament import THROW

Point = tuple[float, float]
Limb = tuple[Point, Point]
"""The elbow and the hand, or the knee and the foot."""


class Pose(NamedTuple):
    hip: Point
    chest: Point
    head: Point
    front_arm: Limb
    back_arm: Limb
    front_leg: Limb
    back_leg: Limb
    hurt: bool = False
    fist: float = 1.0


def _upper(hip: Point, lean: float, spine: float, front_leg: Limb, back_leg: Limb) -> Pose:
    """A guard on the given legs."""
    x, y = hip[0] + lean, hip[1] + spine
    arms = ((x + 2.2, y - 2.8), (x + 4.2, y - 0.4)), ((x - 2.6, y - 2.8), (x + 0.4, y - 2.4))
    return Pose(hip, (x, y), (x + 0.5 + lean / 4, y + 4.4), *arms, front_leg, back_leg)


STANCES: dict[Stance, Pose] = {
    "stand": _upper((0, 9), 0.3, 5.6, ((2.4, 5.2), (2.8, 1.5)), ((-1.8, 5.2), (-3.2, 1.5))),
    "crouch": _upper((-1, 4), 1.5, 3.8, ((3.4, 4.6), (3.2, 1.5)), ((-3.8, 3.6), (-3.8, 1.5))),
    "air": _upper((0, 8), 0.6, 5.0, ((3.6, 7.4), (1.8, 3.8)), ((-0.4, 4.8), (-3.6, 4.4))),
}
_IDLING = tuple(
    _upper((sway, 9 - dip), 0.3 + sway, 5.6 - dip, STANCES["stand"].front_leg, STANCES["stand"].back_leg)
    for sway, dip in ((0, 0), (0.4, 0.25), (0, 0.5), (-0.4, 0.25))
)
_FALLING = STANCES["air"]._replace(front_leg=((2.2, 5.2), (2.0, 2.0)), back_leg=((-1.6, 5.0), (-2.2, 2.0)))
_STRIDES = (
    STANCES["stand"]._replace(front_leg=((2.8, 5.4), (4.0, 1.5)), back_leg=((-2.0, 5.2), (-4.2, 1.7))),
    STANCES["stand"]._replace(front_leg=((1.8, 5.4), (1.6, 1.5)), back_leg=((-0.8, 5.2), (-2.2, 1.9))),
)
_TOPPLING = Pose(
    (0, 6), (-4.4, 9), (-7.6, 11.6), ((-1.6, 11), (1.6, 12)), ((-5, 6), (-3, 4)),
    ((3.6, 6), (6.4, 4)), ((2.4, 3.4), (4.6, 1.5)), hurt=True,
)  # fmt: skip
_LYING = Pose(
    (1, 3), (-4, 3.2), (-8.2, 3.2), ((-2.4, 5), (0.6, 5.6)), ((-3, 2), (0, 1.6)),
    ((4.6, 5), (7.6, 1.6)), ((5, 2), (9, 1.6)), hurt=True,
)  # fmt: skip
_LUNGE = ((4.2, 5.0), (5.2, 1.5)), ((-2.4, 4.4), (-5.6, 1.5))
_THROWING: dict[Phase, Pose] = {
    "startup": Pose((-1, 8), (-2.4, 13), (-1.8, 17.4), ((-3.4, 10), (-6.6, 9.4)), ((-6, 13), (-7.6, 11.4)), *_LUNGE),
    "active": Pose((0, 7.6), (1.6, 12.6), (1.8, 17), ((4.4, 11), (6.4, 9.6)), ((4.2, 13.2), (6.4, 12.8)), *_LUNGE),
    "recovery": _upper((0, 8.2), 1.0, 5.4, *_LUNGE),
}
_TOPPLE_FRAMES, _RISE_FRAMES = 5, 4


def pose_of(fighter: Fighter, idle_clock: int = 0) -> Pose:
    """`idle_clock` is the frame of the idle loop, on a stage that has one."""
    base = STANCES[fighter.stance]
    x, y = base.chest
    if fighter.action in ATTACKS:
        return _attack(base, fighter.action, fighter.stance, ATTACKS[fighter.action].phase(fighter.clock))
    match fighter.action:
        case "idle" if idle_clock:
            return _IDLING[idle_clock % IDLE_FRAMES * len(_IDLING) // IDLE_FRAMES]
        case "walk":
            return _STRIDES[fighter.x // 4 % 2]
        case "jump" if fighter.air_clock > JUMP_FRAMES // 2:
            return _FALLING
        case "throw":
            return _THROWING[THROW.phase(fighter.clock)]
        case "block":
            guard = _lean(base, -1.4)
            return guard._replace(front_arm=((x + 2.4, y - 0.6), (x + 2.6, y + 4.6)), fist=1.25)
        case "hit":
            return _lean(base, -3.4)._replace(front_arm=((x, y - 2.6), (x + 2.4, y - 4.6)), hurt=True)
        case "down" if fighter.clock >= fighter.duration - _RISE_FRAMES:
            return STANCES["crouch"]._replace(hurt=True)
        case "down" | "ko":
            return _TOPPLING if fighter.air_clock or fighter.clock < _TOPPLE_FRAMES else _LYING
    return base


def _lean(pose: Pose, by: float) -> Pose:
    def moved(point: Point, share: float = 1.0) -> Point:
        return point[0] + by * share, point[1]

    return pose._replace(
        hip=moved(pose.hip, 0.3),
        chest=moved(pose.chest),
        head=moved(pose.head, 1.4),
        front_arm=(moved(pose.front_arm[0]), moved(pose.front_arm[1])),
        back_arm=(moved(pose.back_arm[0]), moved(pose.back_arm[1])),
    )


def _attack(base: Pose, action: Action, stance: Stance, phase: Phase) -> Pose:
    attack = ATTACKS[action]
    heavy, punch = action.startswith("heavy"), action.endswith("punch")
    extension = {"startup": 0.45, "active": 1.0, "recovery": 0.6}[phase]
    x, y = (attack.reach - 1) * extension, float(attack.heights[stance])
    if punch:
        if heavy and phase == "startup":
            pose = _lean(base, -1.6)
            top = pose.chest[1]
            return pose._replace(back_arm=((-5.0, top - 1.0), (-6.0, top + 2.6)), fist=1.4)
        pose = _lean(base, (3.0 if heavy else 1.0) * extension)
        elbow = ((pose.chest[0] + x) / 2, (pose.chest[1] + y) / 2 - 2.5 * (1 - extension))
        return pose._replace(front_arm=(elbow, (x + 1 - extension, y)), fist=1.5 if heavy else 1.1)
    pose = _lean(base, (-3.6 if heavy else -1.2) * extension)
    if heavy and stance == "stand" and phase == "active":
        y += 4
    knee = ((pose.hip[0] + x) / 2 + 3 * (1 - extension), (pose.hip[1] + y) / 2 + 3 * (1 - extension))
    return pose._replace(front_leg=(knee, (x, max(y - 5 * (1 - extension), 1.5))))
