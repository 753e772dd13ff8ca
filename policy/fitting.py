"""Fits the policy by maximum likelihood."""

import torch
from torch.nn import functional as F

from ..episodes.errors import WanToFightError
from .config import PolicyConfig
from .corpus import Chords, windows
from .model import Policy


def fit(sequences: list[Chords], config: PolicyConfig, seed: int) -> Policy:
    if not sequences:
        raise WanToFightError("No recording has a key pressed in it. Raise recordings.minutes so that bots fill in.")
    torch.manual_seed(seed)
    policy, examples = Policy(config), torch.from_numpy(windows(sequences, config.window))
    optimizer = torch.optim.AdamW(policy.parameters(), config.rate, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, config.steps)
    for _ in range(config.steps):
        batch = examples[torch.randint(len(examples), (config.batch,))].long()
        optimizer.zero_grad()
        torch.autograd.backward(F.cross_entropy(policy(batch[:, :-1]), batch[:, -1]))
        optimizer.step()
        schedule.step()
    return policy
