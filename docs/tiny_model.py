"""A small world model, trained on a workspace's dataset and scored on its short suite.

python docs/tiny_model.py WORKSPACE STEPS [section.name=value ...]
"""

import sys

import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, RandomSampler

import wantofight

CHUNK, PATCH, WIDTH, BATCH = 8, 4, 64, 16


class TinyModel(nn.Module):
    """Draws the next 8 frames as changes to the last one. A player's keys enter where that player's character is."""

    def __init__(self, characters):
        super().__init__()
        self.characters = characters
        self.patches = nn.Conv2d(6, WIDTH, 2 * PATCH, PATCH, PATCH // 2)
        self.places = nn.Conv2d(WIDTH, len(characters), 3, padding=1)
        self.keys = nn.Sequential(nn.Linear(CHUNK * 8, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH))
        self.blocks = nn.ModuleList(nn.Conv2d(WIDTH, WIDTH, 3, padding=1) for _ in range(4))
        self.pixels = nn.Conv2d(WIDTH, CHUNK * 3 * PATCH**2, 1)
        nn.init.zeros_(self.pixels.weight)
        nn.init.zeros_(self.pixels.bias)

    def forward(self, past, keys, characters):
        """Frames [B, 2, H, W, 3] from 0 to 255, keys [B, 8, 2, 8] and characters [B, 2] -> frames [B, 8, H, W, 3]."""
        x = self.patches(torch.cat([past[:, 1] - 64, past[:, 1] - past[:, 0]], dim=-1).permute(0, 3, 1, 2) / 64)
        places = self.places(F.silu(x))[torch.arange(len(x))[:, None], characters].sigmoid()
        x = x + torch.einsum("bphw,bpc->bchw", places, 4 * self.keys(keys.transpose(1, 2).flatten(2).float()))
        for block in self.blocks:
            x = x + block(F.silu(x))
        changes = F.pixel_shuffle(self.pixels(x), PATCH).unflatten(1, (CHUNK, 3)).permute(0, 1, 3, 4, 2)
        return past[:, 1:] + 32 * changes

    def start(self, start, seed):
        return Match(self, start)


class Match:
    def __init__(self, model, start):
        self.model = model
        self.past = torch.tensor(start.frame).float().expand(1, 2, -1, -1, -1)
        self.characters = torch.tensor([[model.characters.index(player.name) for player in start.players]])

    def step(self, keys):
        frames = self.model(self.past, torch.tensor(keys)[None], self.characters).clamp(0, 255)
        self.past = frames[:, -2:]
        return frames[0].round().byte()


workspace, steps, settings = sys.argv[1], int(sys.argv[2]), sys.argv[3:]
torch.manual_seed(0)
clips = wantofight.ClipDataset(workspace, frames=2 + CHUNK)
model = TinyModel(clips.characters)
optimizer = torch.optim.AdamW(model.parameters(), 2e-3)
schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
for batch in DataLoader(clips, BATCH, sampler=RandomSampler(clips, num_samples=steps * BATCH)):
    frames = batch["frames"].float()
    # Row i of the keys produces frame i + 1, so the first row belongs to the past.
    loss = F.mse_loss(model(frames[:, :2], batch["keys"][:, 1:], batch["characters"]), frames[:, 2:])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    schedule.step()

parameters = {"steps": steps, "dataset_version": clips.version}
scores = wantofight.evaluate(model, workspace, name="tiny", short=True, settings=settings, parameters=parameters)
print(scores["verdict"], scores["report"], sep="\n")
