"""Pictures from the survey: a contact sheet with the boxes drawn, and each player's portrait."""

from collections.abc import Sequence

import numpy as np

from ...episodes.frames import Frames, cut_out
from ..libretro.spec import LibretroSpec
from .positions import boxes_of
from .survey import Track, overlap

_COLUMNS, _ROWS, _TILE_WIDTH = 6, 4, 320
_COLOURS = ((0, 255, 255), (255, 64, 64))


def contact_sheet(spec: LibretroSpec, tracks: Sequence[Track]) -> Frames | None:
    """Frames from all through the survey, not the best ones. With no `players`, what each pad moved is drawn."""
    import cv2

    tiles = []
    for pad, track in enumerate(tracks):
        for index in np.linspace(0, len(track.frames) - 1, _COLUMNS * _ROWS * bool(len(track.frames))).astype(int)[
            pad::2
        ]:
            zoom = max(round(_TILE_WIDTH / track.frames[index].shape[1]), 1)
            tile = np.pad(track.frames[index].repeat(zoom, 0).repeat(zoom, 1), ((0, 2), (0, 2), (0, 0)))
            memory = track.memory[index : index + 1]
            boxes = {player: boxes_of(found, memory, spec.ram)[0] for player, found in enumerate(spec.players or ())}
            for player, box in (boxes or {pad: track.boxes[index]}).items():
                left, top, right, bottom = (box * zoom).round().clip(-9999, 9999).astype(int).tolist()
                cv2.rectangle(tile, (left - 1, top - 1), (right, bottom), _COLOURS[player])
                cv2.putText(tile, str(player + 1), (left, top - 4), cv2.FONT_HERSHEY_SIMPLEX, 0.45, _COLOURS[player])
            tiles.append(tile)
    rows = [np.hstack(tiles[first : first + _COLUMNS]) for first in range(0, len(tiles), _COLUMNS)]
    return np.vstack(rows) if rows else None


def portraits(spec: LibretroSpec, tracks: Sequence[Track], earliest: int) -> list[Frames]:
    """Each player's best fitting box among its `earliest` sightings, or none if there are no boxes."""
    pictures: list[Frames] = []
    for player, track in zip(spec.players or (), tracks, strict=False):
        boxes = boxes_of(player, track.memory[:earliest], spec.ram)
        others = boxes_of((spec.players or ())[1 - len(pictures)], track.memory[:earliest], spec.ram)
        best = int((overlap(boxes, track.boxes[:earliest]) - (overlap(boxes, others) > 0)).argmax())
        pictures.append(cut_out(track.frames[best], tuple(boxes[best])))
    return pictures if all(picture.size for picture in pictures) else []
