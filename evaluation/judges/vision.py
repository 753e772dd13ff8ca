"""The paper's judge (4.5): a vision-language model is asked which of two characters does an action."""

import hashlib
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from ...episodes.frames import Frames
from ...episodes.game import Player
from ...episodes.keys import Key
from ...episodes.stored import Document, short_hash
from ..stats.samples import Sample
from ..suites.suite import BINDING_PERIODS, Videos
from ..suites.tracks import Cue

Ask = Callable[[bytes, str], str]
"""A PNG and a question -> the model's answer."""
_ACTIONS = {Key.JUMP: "jumping", Key.CROUCH: "crouching", Key.LEFT: "walking left"}
_OVERHEAD_ACTIONS = {Key.JUMP: "walking up the screen", Key.CROUCH: "walking down the screen"}
_SHOWN_FRAMES = (0, 5, 9, 14)
"""Counted from the press."""
_TILE, _PORTRAIT = (256, 192), (112, 112)


class _Answer(Document):
    question: str
    answer: str


@dataclass(frozen=True)
class VisionJudge:
    ask: Ask
    version: str
    cache: Path
    sequences: int
    """How many of each scenario it is shown."""
    overhead: bool

    def score(self, drawn: Videos) -> Iterator[Sample]:
        """A long session passes if all its probes do, so none is asked about after one has failed."""
        bound: dict[str, bool] = {}
        for segment, videos in islice(drawn, BINDING_PERIODS):
            for index, (video, cue) in enumerate(zip(videos, segment.cues, strict=True)):
                sequence, players = segment.sequence(index), segment.starts[index].players
                if cue and segment.seeds[index] < self.sequences and bound.get(sequence, True):
                    # The order depends on the sequence alone, so every subject is asked in the same words.
                    order = np.random.default_rng([segment.seeds[index], segment.row]).permutation(len(players))
                    name = self._who(video, cue, [players[number] for number in order])
                    bound[sequence] = name == players[cue.player].name
                    yield Sample("binding/vision_answered", "", sequence, name is not None)
            if not any(bound.values()):
                break
        yield from (Sample("binding/vision", segment.kind, sequence, held) for sequence, held in bound.items())

    def _who(self, video: Frames, cue: Cue, players: Sequence[Player]) -> str | None:
        names = [player.name for player in players]
        action = (_ACTIONS | _OVERHEAD_ACTIONS if self.overhead else _ACTIONS).get(cue.key, "attacking")
        question = (
            "The top row shows two characters of a fighting game with their names. Below are four frames of a match, "
            f"in order. Which character is {action}: {' or '.join(names)}? Answer with the name alone."
        )
        picture = _sheet(video[cue.row + np.array(_SHOWN_FRAMES)], players)
        path = self.cache / f"{short_hash(self.version, question)}-{hashlib.sha256(picture).hexdigest()[:24]}.json"
        if not path.exists():
            _Answer(question=question, answer=self.ask(picture, question)).write(path)
        return named(_Answer.read(path).answer, names)


def named(answer: str, names: Sequence[str]) -> str | None:
    """The one name in `answer`, or None if it has both or neither."""
    # The longer first, since one name may hold the other.
    ordered = sorted(names, key=len, reverse=True)
    pattern = "|".join(rf"(?<![^\W_])({re.escape(name)})(?![^\W_])" for name in ordered)
    found = {match.lastindex for match in re.finditer(pattern, answer, re.IGNORECASE)}
    return ordered[(found.pop() or 0) - 1] if len(found) == 1 else None


def _sheet(frames: Frames, players: Sequence[Player]) -> bytes:
    (width, height), top = _TILE, _PORTRAIT[1] + 16
    sheet, file = Image.new("RGB", (2 * width, top + 2 * height), "white"), io.BytesIO()
    draw = ImageDraw.Draw(sheet)
    for column, player in enumerate(players):
        portrait = ImageOps.contain(Image.fromarray(player.portrait), _PORTRAIT, Image.Resampling.NEAREST)
        sheet.paste(portrait, (column * width + 4, 8))
        draw.text(
            (column * width + _PORTRAIT[0] + 10, top // 2), player.name, "black", ImageFont.load_default(22), "lm"
        )
    for number, frame in enumerate(frames):
        tile = Image.fromarray(frame).resize((width - 4, height - 4), Image.Resampling.BICUBIC)
        sheet.paste(tile, (number % 2 * width + 2, top + number // 2 * height + 2))
    sheet.save(file, "PNG")
    return file.getvalue()
