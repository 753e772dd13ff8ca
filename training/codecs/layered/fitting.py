"""Learns a layered codec from footage, one layer after another, each from what those before it leave unexplained."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from ....episodes.keys import PLAYERS
from ....models.codecs.colours import beyond, differs
from ....models.codecs.layered.codec import SMALLEST_EFFECT, Analysis, LayeredCodec, widen
from ....models.codecs.layered.sheet import Sheet
from ....models.codecs.parts import look_of
from ....models.identity import players_of
from ...config import CodecTraining
from ...halves import side_by_side
from ...objective import Objective
from ..displays import Changes, count_successors, find_displays
from ..footage import Take, thinned
from . import sheets
from .backdrops import find_backdrop, repaint
from .cutouts import Palettes, around_match, blobs_of, in_window, premultiplied, trimmed, window_for
from .ownership import Ownership, find_blobs, lone_fighters

Result = TypeVar("Result")
_SOME, _PIECE = 2000, 32
"""The moments that are enough for a step that needs only the common cases, and those that are analysed at once."""
_FLOOD_TIMES, _FLOOD_SHARE, _GOOD_FIT = 6, 0.2, 0.75
_FIRST_SHARES = 0.5, 0.8
"""Of a row, what the first rounds may fill. The rest is for poses that are seen only when the fighters touch."""


class Seen(NamedTuple):
    """A few moments of one take."""

    number: int
    take: Take
    rows: Tensor
    views: Tensor
    analysis: Analysis


def _each(work: Callable[[Any], Result], items: Iterable[Any]) -> list[Result]:
    with side_by_side(torch.device("cpu")) as each:
        return list(each(torch.no_grad()(work), items))


def analysed(
    codec: LayeredCodec, takes: Sequence[Take], names: Sequence[str], work: Callable[[Seen], Result]
) -> list[list[Result]]:
    """What `work` makes of each piece of each take. `names` are those of the sheet's rows."""

    def of_take(number: int) -> list[Result]:
        take, results = takes[number], []
        rows, views = torch.tensor([names.index(name) for name in take.identities]), codec.backdrop.locate(take.frames)
        for first in range(0, len(views), _PIECE):
            piece, theirs = take.only(some := slice(first, first + _PIECE)), views[some]
            results.append(work(Seen(number, piece, rows, theirs, codec.analyse(piece.frames, theirs, rows))))
        return results

    return _each(of_take, range(len(takes)))


class Fitting:
    sprites: list[Tensor]
    """The rows of the fighters' sheet, as they stand."""
    palettes: Palettes

    def __init__(self, codec: LayeredCodec, takes: Sequence[Take], identities: Mapping[str, Tensor]) -> None:
        self.codec, self.takes, self.some = codec, takes, thinned(takes, _SOME)
        for take in takes:
            players_of(take.identities, identities)
        self.portraits = {name: look_of(tokens[None, None])[0, 0] for name, tokens in identities.items()}
        self.names = list(self.portraits)
        codec.roster.fill(portraits=torch.stack(list(self.portraits.values())))

    def run(self, config: CodecTraining, seed: int, train: Callable[[Objective[Any]], None]) -> None:
        self.backdrop()
        self.first_fighters(config, seed, train)
        self.clear_backdrop()
        self.displays()
        self.effects()

    def backdrop(self) -> None:
        """Moments at which the whole screen shakes or flashes teach nothing, and are left out from here on."""
        backdrop = self.codec.backdrop
        find_backdrop(self.takes, backdrop)

        def areas(frames: Tensor) -> Tensor:
            return torch.cat(
                [
                    beyond(some, *backdrop.ranges(backdrop.locate(some))).sum(dim=(1, 2))
                    for some in torch.split(frames, 4 * _PIECE)
                ]
            )

        now = _each(areas, [take.frames for take in self.takes])
        usual = float(torch.cat(now).median())
        backdrop.most_foreground[0] = usual + min(_FLOOD_TIMES * usual, _FLOOD_SHARE * backdrop.sources[0].numel())
        seen = [theirs <= backdrop.most_foreground for theirs in now]
        self.takes = [
            take if some.all() else take.only(some) for take, some in zip(self.takes, seen, strict=True) if some.any()
        ]
        self.some = thinned(self.takes, _SOME)

    def first_fighters(self, config: CodecTraining, seed: int, train: Callable[[Objective[Any]], None]) -> None:
        codec, takes = self.codec, thinned(self.takes, 2 * _SOME)
        blobs = _each(lambda take: find_blobs(take, codec, self.portraits), takes)
        train(ownership := Ownership(blobs, config, seed))

        def of_take(number: int) -> list[tuple[int, int, Tensor]]:
            found = lone_fighters(takes[number], blobs[number], codec, ownership.owners)
            return [(self.names.index(name), number, trimmed(picture)) for name, picture in found]

        found = [each for some in _each(of_take, range(len(takes))) for each in some]
        rows = range(len(self.names))
        self.palettes = Palettes([[picture for its, _, picture in found if its == row] for row in rows])
        pairs = [sum(map(self.names.index, take.identities)) for take in takes]
        found = [each for each in found if not self.palettes.foreign(each[2], each[0], pairs[each[1]] - each[0])]
        self.sprites = _begin(codec.fighters, found, len(rows), _FIRST_SHARES[0])

    def clear_backdrop(self) -> None:
        """A fighter that often stands in one place was taken for a part of it."""

        def look(seen: Seen) -> tuple[Any, Tensor, Tensor, Tensor]:
            missed = torch.minimum(*(match.fit for match in seen.analysis.fighters)) < _GOOD_FIT
            return self._fighters(seen), seen.take.frames, seen.views, _near(seen, 2) | missed[:, None, None]

        cutouts, *footage = zip(*self._pieces(self.some, look), strict=True)
        repaint(self.codec.backdrop, *map(torch.cat, footage))
        self._improve(cutouts, _FIRST_SHARES[1])

    def displays(self) -> None:
        """They are fixed on the screen, so scenery that moves by itself can be one only where it does not scroll."""
        backdrop = self.codec.backdrop

        def look(seen: Seen) -> tuple[Any, Changes]:
            frames, scrolling = seen.take.frames, backdrop.moving(seen.views)
            unusual = differs(frames, backdrop.draw(seen.views)) & ~(scrolling & (seen.analysis.foreground == 0))
            masks = unusual, ~differs(frames, seen.take.later), ~_near(seen, 3)
            return self._fighters(seen), Changes(frames.flatten(1, 2), *(mask.flatten(1) for mask in masks))

        found = analysed(self.codec, self.takes, self.names, look)
        self._improve(cutouts for take in found for cutouts, _ in take)
        by_take = [
            Changes(
                take.frames.flatten(1, 2), *map(torch.cat, zip(*(changes[1:] for _, changes in pieces), strict=True))
            )
            for take, pieces in zip(self.takes, found, strict=True)
        ]
        moving = backdrop.moving(torch.arange(len(backdrop.stages))).any(dim=0).flatten()
        find_displays(by_take, self.codec.displays, moving=moving)

        def pictures(pair: tuple[Take, Changes]) -> Tensor:
            """Fighters seldom leave a display within a chunk, so one mask serves both frames."""
            take, hidden = pair[0], (~pair[1].visible).view(pair[0].frames.shape[:3]).float()
            both = (self.codec.foreground(frames, self.codec.backdrop.locate(frames)) for frames in take[:2])
            seen = ((numbers, self.codec.backdrop.is_seen(foreground)) for foreground, numbers in both)
            votes = torch.stack([self.codec.displays.votes(some, hidden) * on[:, None, None] for some, on in seen], 1)
            return self.codec.displays.read(votes.flatten(0, 1))

        # A change that a shake hid shows from one moment to the next.
        shown = _each(pictures, zip(self.takes, by_take, strict=True))
        count_successors(
            self.codec.displays, *(torch.cat([some[part] for some in shown]) for part in (slice(-1), slice(1, None)))
        )

    def effects(self) -> None:
        def leftovers(seen: Seen) -> tuple[Any, list[tuple[int, int, Tensor]], Tensor]:
            left, found = seen.analysis.foreground * ~_near(seen), []
            for frame, mask, wide in zip(seen.take.frames, left, widen(left), strict=True):
                labels = blobs_of(wide) * mask.int()
                areas = torch.bincount(labels.flatten())[1:]
                largest = [
                    label
                    for label in areas.argsort(descending=True, stable=True)[:PLAYERS]
                    if areas[label] >= SMALLEST_EFFECT
                ]
                found += [(0, seen.number, trimmed(premultiplied(frame, labels == 1 + label))) for label in largest]
            solid = 1 - widen(1 - seen.analysis.covered)
            return (
                self._fighters(seen),
                found,
                torch.stack([(solid * seen.analysis.foreground).sum(dim=0), solid.sum(dim=0)]),
            )

        cutouts, found, counts = zip(*self._pieces(self.takes, leftovers), strict=True)
        self._improve(cutouts)
        sheets.embed(self.codec.fighters, self.sprites)
        shown, covered = torch.stack(counts).sum(dim=0)
        self.codec.displays.fill(in_front=(2 * shown + 5 < covered - shown))
        sheets.embed(self.codec.effects, _begin(self.codec.effects, [each for some in found for each in some], 1))

    def _pieces(self, takes: Sequence[Take], work: Callable[[Seen], Result]) -> list[Result]:
        return [piece for take in analysed(self.codec, takes, self.names, work) for piece in take]

    def _fighters(self, seen: Seen) -> list[tuple[int, sheets.Cutouts]]:
        sheet, analysis, found = self.codec.fighters, seen.analysis, []
        for player, match in enumerate(analysis.fighters):
            own, other = analysis.masks[player], analysis.masks[1 - player]
            # Where two overlap, the one in front keeps the pixels that they share.
            visible = 1 - other * (1 - own * (analysis.front == player)[:, None, None])
            pixels = around_match(seen.take.frames, analysis.foreground, own, visible, match.corner, sheet.window.shape)
            cutouts = sheets.Cutouts(pixels, match.sprite % sheet.poses, torch.full_like(match.sprite, seen.number))
            row, opponent = int(seen.rows[player]), int(seen.rows[1 - player])
            usable = (match.fit > 0) & ~self.palettes.foreign(pixels, row, opponent)
            found.append((row, sheets.Cutouts._make(part[usable] for part in cutouts)))
        return found

    def _improve(self, found: Iterable[list[tuple[int, sheets.Cutouts]]], share: float = 1) -> None:
        """The fighters' sheet, of whose rows that `share` may be filled."""
        sheet, by_row = self.codec.fighters, defaultdict(list)
        for row, cutouts in (each for some in found for each in some if len(each[1].poses)):
            by_row[row].append(cutouts)

        def improved(row: int) -> Tensor:
            if row not in by_row:
                return self.sprites[row]
            cutouts = sheets.Cutouts._make(map(torch.cat, zip(*by_row[row], strict=True)))
            return sheets.improve(cutouts, self.sprites[row], int(share * (sheet.poses - 1)))

        self.sprites = _each(improved, range(len(self.names)))
        sheets.fill(sheet, self.sprites, sheet.window.shape[0] // sheet.coarse.shape[3])


def _begin(sheet: Sheet, found: Sequence[tuple[int, int, Tensor]], rows: int, share: float = 1) -> list[Tensor]:
    """Fills a sheet for the first time, from each picture's row, take and pixels. Returns its rows."""
    *shape, cell = window_for([picture for *_, picture in found]) if found else (4, 4, 1)
    sprites = [torch.zeros(0, *shape, 4)] * rows
    for row in {row for row, *_ in found}:
        own = [(take, picture) for its, take, picture in found if its == row]
        own = own[:: 1 + len(own) // _SOME]
        takes, pixels = torch.tensor([take for take, _ in own]), in_window([part for _, part in own], tuple(shape))
        cutouts = sheets.Cutouts(pixels, torch.zeros_like(takes), takes)
        sprites[row] = sheets.improve(cutouts, sprites[row], int(share * (sheet.poses - 1)))
    sheets.fill(sheet, sprites, cell)
    return sprites


def _near(seen: Seen, pixels: int = 1) -> Tensor:
    return reduce(lambda mask, _: widen(mask), range(pixels), seen.analysis.covered) > 0
