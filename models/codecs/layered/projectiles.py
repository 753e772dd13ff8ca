"""What a fighter throws: a small picture that flies left or right. Each player has one in flight at most."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ....episodes.frames import Size
from ....episodes.keys import PLAYERS
from .palettes import COLOURS
from .tables import Tables
from .windows import put

_WINDOW_SHARE, _PACE_SHARE = 1 / 8, 1 / 12
"""Of the screen's width: the side of its picture, and the most that it flies in a frame."""
_LEAST_AREA = 0.4
"""Against its usual area."""
_HEIGHT_WEIGHT = 2
"""A fighter who jumps over a new projectile, or lies under it, may be nearer to it than its thrower is."""

Flight = list[tuple[int, float, float]]
"""The frame, x and y of each sighting."""


class Projectiles(Tables):
    colours: Tensor
    """[colours]: 1 for those of a projectile."""
    area: Tensor
    """How many pixels of those colours one has."""
    sprites: Tensor
    """[2, 4, side, side]: leftward and rightward, as colours that are multiplied by the cover, and the cover.

    It is empty for a game with no projectile.
    """

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.size, self.side = size, round(size[0] * _WINDOW_SHARE)
        self.register_buffer("colours", torch.zeros(COLOURS))
        self.register_buffer("area", torch.ones(()))
        self.register_buffer("sprites", torch.zeros(0, 4, self.side, self.side))

    def cover(self, colours: Tensor, distances: Tensor) -> Tensor:
        """[N, H, W] each, the second from the backdrop -> how much of each pixel is a projectile's."""
        return self.colours[colours] * distances.clamp(max=1)

    def sight(self, covers: Tensor) -> Tensor:
        """[N, H, W] of its colours -> [N, players, 2] in pixels: the densest spots in any order, or NaN."""
        spots = covers.new_full((len(covers), PLAYERS, 2), torch.nan)
        if (some := covers.sum(dim=(1, 2)) >= _LEAST_AREA * self.area).any():
            spots[some] = self._densest(covers[some])
        return spots

    def _densest(self, covers: Tensor) -> Tensor:
        across, down = (torch.arange(side, device=covers.device) + 0.5 for side in self.size)
        spots = []
        for _ in range(PLAYERS):
            columns = self._around_peak(covers.sum(dim=1), across)
            rows = self._around_peak((covers @ columns[..., None])[..., 0], down)
            spot = covers * columns[:, None] * rows[..., None]
            profiles = spot.sum(dim=1), spot.sum(dim=2)
            area = profiles[0].sum(dim=-1, keepdim=True)
            place = torch.stack([profiles[0] @ across, profiles[1] @ down], dim=-1) / area
            spots.append(place.where(area >= _LEAST_AREA * self.area, torch.nan))
            covers = covers - spot
        return torch.stack(spots, dim=1)

    def _around_peak(self, profiles: Tensor, along: Tensor) -> Tensor:
        apart = (along[:, None] - along).abs() / self.side
        return (apart < 0.4).float()[(profiles @ F.relu(1 - 3 * apart)).argmax(dim=-1)]

    def flights(self, spots: Tensor) -> list[Flight]:
        """Links a video's `spots` [T, players, 2] through time. One that is seen once is not a flight."""
        flights: list[Flight] = []
        places = spots.tolist()
        for frame, index in spots[..., 0].isfinite().nonzero().tolist():
            x, y = places[frame][index]
            live = [(abs(one[-1][1] - x), one) for one in flights[-4 * PLAYERS :] if one[-1][0] == frame - 1]
            distance, flight = min(live, default=(np.inf, []))
            if distance > _PACE_SHARE * self.size[0]:
                flights.append(flight := [])
            flight.append((frame, x, y))
        return [flight for flight in flights if len(flight) > 1]

    def follow(self, spots: Tensor, fighters: Tensor) -> Tensor:
        """With the `fighters` [T, players, 2] -> [T, players, 3]: x, y and heading of each one's own, or zeros.

        The thrower is the nearest fighter that it flies away from.
        """
        followed = fighters.new_zeros(len(spots), PLAYERS, 3)
        for flight in self.flights(spots):
            path = fighters.new_tensor(flight)
            heading = 1 if flight[-1][1] > flight[0][1] else -1
            across, down = (path[0, 1:] - fighters[flight[0][0]]).T
            thrower = (across.abs() + _HEIGHT_WEIGHT * down.abs() + self.size[0] * (heading * across <= 0)).argmin()
            followed[path[:, 0].long(), thrower] = F.pad(path[:, 1:], (0, 1), value=heading)
        return followed

    def paint(self, pixels: Tensor, places: Tensor, headings: Tensor) -> Tensor:
        """Over `pixels` [N, 3, H, W], at `places` [N, players, 2] in pixels. A heading of 0 draws none."""
        if not len(self.sprites):
            return pixels
        sprites = self.sprites[(headings > 0).long()] * headings.abs()[..., None, None, None]
        colour, cover = torch.split(put(sprites, places, self.size).sum(dim=1), 3, dim=1)
        return torch.addcmul(colour, pixels, (1 - cover).clamp(min=0))
