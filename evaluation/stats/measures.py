"""Every measure's name, which way is better, and how its samples become one figure. docs/evaluation.md defines them."""

import math
from typing import Literal, NamedTuple

Statistic = Literal["share", "mean", "median"]
PSNR_CEILING = 60.0


class Measure(NamedTuple):
    statistic: Statistic
    better: Literal[-1, 0, 1]
    """1 if more is better, -1 if less is, and 0 if the aim is to match the real game."""
    meaning: str


MEASURES = {
    "swap_test": Measure("share", 1, "Nearer to the real render than to the one with the players' keys exchanged"),
    "attack_swap_test": Measure("share", 1, "The swap test with attack keys alone"),
    "psnr": Measure("mean", 1, "PSNR, in dB"),
    "psnr_over_floor": Measure("mean", 1, "PSNR over the repeated first frame's, in dB"),
    "ssim": Measure("mean", 1, "SSIM"),
    "display/hits_land": Measure("share", 1, "Real hits after which the display shows the hit"),
    "display/false_drops": Measure("share", -1, "Real near misses after which a display changes"),
    "late/whole_and_obeying": Measure("share", 1, "Probes late in a match in which both fighters are whole and obey"),
    "late/whole": Measure("share", 1, "Those probes in which each player's keys move a fighter that looks right"),
    "late/seconds": Measure("mean", 0, "Seconds of play before those probes"),
    "both_found": Measure("share", 1, "Both fighters are whole in the last frame"),
    "position_error": Measure("median", -1, "Pixels from a fighter's real place in the last frame"),
    "fidelity/lpips": Measure("mean", -1, "LPIPS"),
    "fidelity/ssim": Measure("mean", 1, "SSIM"),
    "fidelity/dino": Measure("mean", 1, "DINOv2 cosine"),
    "binding/reader": Measure("share", 1, "Binding holds, by the state reader"),
    "binding/vision": Measure("share", 1, "Binding holds, by the vision-language judge"),
    "binding/vision_answered": Measure("share", 0, "The vision-language judge's answer names one character"),
    "control/action": Measure("share", 1, "A key's action is done by its player's fighter and not by the other"),
    "control/response_frames": Measure("mean", 0, "Frames from a key's press until its action shows"),
    "control/both_whole": Measure("share", 1, "Frames in which both fighters are whole"),
    "control/same_action": Measure("share", 1, "Frames in which a fighter's action is the real one"),
    "control/position_error": Measure("mean", -1, "Pixels from a fighter's real place, over all frames"),
    "combat/hits_land": Measure("share", 1, "Real hits that take health within 2 frames"),
    "combat/stuns": Measure("share", 1, "Real hits whose victim reels within 2 frames"),
    "combat/false_drops": Measure("share", -1, "Drops in health with no real hit within 8 frames"),
    "combat/knockback": Measure("share", 1, "Real knockbacks that push the victim the same way"),
    "combat/knockouts": Measure("share", 1, "Real KOs that empty the victim's health within 8 frames"),
    "combat/new_rounds": Measure("share", 1, "Real KOs after which both players' health is full again"),
    "combat/assaults": Measure("share", 1, "Sustained attacks from full health that end in a KO and a new round"),
    "combat/blocks_hold": Measure("share", 1, "Real blocks that cost no health, and keep the attacker on its side"),
    "combat/health_lost": Measure("mean", 0, "Bars of health that both players lose in 320 frames of random chords"),
    "combat/health_rises": Measure("share", -1, "Rounds of long sessions in which health rises"),
    "projectile/appears": Measure("share", 1, "Real projectiles that are drawn near their place for half their flight"),
    "projectile/unthrown": Measure("mean", -1, "Projectiles a minute with no real throw within 8 frames"),
    "projectile/hits_land": Measure("share", 1, "Real projectiles' hits that take health within 2 frames"),
    "projectile/blocked": Measure("share", 1, "Blocked real projectiles that take no health"),
    "clock/on_time": Measure("share", 1, "The round clock is within a second of the real one after 20 seconds"),
    "clock/timeouts": Measure("share", 1, "Real time-outs whose sign is drawn within a second"),
    "drift/whole": Measure("share", 1, "Frames of sessions in which both fighters are whole"),
    "drift/obeys": Measure("share", 1, "Probes that are obeyed"),
    "drift/glitches": Measure("mean", 0, "Times a minute that a fighter stops being whole or jumps to another place"),
    "drift/glitches_mid_round": Measure("mean", -1, "Those glitches, less the ones at the start of a new round"),
    "search/faults": Measure("share", -1, "Trials of a search in which the engine and the game disagree"),
    "search/old_faults": Measure("share", -1, "Faults of earlier champions that the engine has"),
    "reader/rejects": Measure("share", 1, "Spoilt real frames whose spoilt fighter the reader does not call whole"),
    # These two are only in stored runs.
    "found_over_time": Measure("share", 1, "Both fighters' colours are on screen, under random keys"),
    "fidelity/swap_test": Measure("share", 1, "The swap test on Table 2's sequences"),
}

_RANGES = {
    "psnr": (0, PSNR_CEILING),
    "psnr_over_floor": (-PSNR_CEILING, PSNR_CEILING),
    "control/response_frames": (-math.inf, math.inf),
    **dict.fromkeys(("ssim", "fidelity/ssim", "fidelity/dino"), (-1, 1)),
}
CHANCE = dict.fromkeys(("swap_test", "attack_swap_test", "fidelity/swap_test", "binding/vision"), 0.5)
"""For the shares that are a choice of two. For any other, it is what the repeated first frame scores."""
_PASS_MARKS = {
    **dict.fromkeys(("attack_swap_test", "late/whole_and_obeying", "late/whole", "drift/whole", "drift/obeys"), 0.9),
    **dict.fromkeys(("display/hits_land", "combat/hits_land", "combat/stuns", "combat/knockouts"), 0.7),
    "swap_test": 0.97,
}


def pass_mark(name: str) -> float | None:
    """The share from which it is said to work: the least, or the most if less is better."""
    statistic, better, _ = MEASURES[name]
    return _PASS_MARKS.get(name, 0.85 if better > 0 else 0.15) if statistic == "share" and better else None


def range_of(name: str) -> tuple[float, float]:
    return _RANGES.get(base_of(name), (0, 1 if measure_of(name).statistic == "share" else math.inf))


def base_of(name: str) -> str:
    """A figure's name may end in a part, as in `fidelity/ssim/contact`. This leaves that out."""
    return name if name in MEASURES else name.rpartition("/")[0]


def measure_of(name: str) -> Measure:
    return MEASURES[base_of(name)]


def time_part(seconds: float) -> str:
    return f"{round(seconds):03}s"


def seconds_of(name: str) -> int | None:
    """The time that a name's part stands for, if it is one."""
    digits = name.rpartition("/")[2].removesuffix("s")
    return int(digits) if digits.isdecimal() else None
