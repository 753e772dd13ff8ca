"""What a search found, as it is stored in faults.json. See docs/formats.md."""

import base64
from collections import Counter, defaultdict

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from ...collectors.rollouts.mending import Trace
from ...episodes.game import GameInfo, Start
from ...episodes.keys import ATTACK_KEYS, Key, Keys, pack_rows
from ...episodes.stored import Document
from ..stats.samples import Series
from .outcomes import FaultKind

FAULTS_FILE = "faults.json"


class Fault(Trace):
    kind: FaultKind
    trial: NonNegativeInt
    is_cut: bool
    """Whether the rows and keys that it does not need have been taken out."""

    @classmethod
    def of(cls, kind: FaultKind, trial: int, start: Start, keys: Keys, is_cut: bool) -> "Fault":
        state, rows = (base64.b64encode(data).decode() for data in (start.state, pack_rows(keys)))
        return cls(kind=kind, trial=trial, start_state=state, rows=rows, is_cut=is_cut)

    @property
    def play(self) -> str:
        """The kind of keys that it takes, whichever player holds them and whichever way they face."""
        keys = self.pressed
        attacks, across = keys[..., ATTACK_KEYS].sum(axis=-1), keys[..., [Key.LEFT, Key.RIGHT]]
        together = np.asarray(across.all(axis=1)).any(axis=1).mean() > 0.5
        parts = {
            "both hold one direction": together,
            "walking": across.any() and not together,
            "jump or crouch": keys[..., [Key.JUMP, Key.CROUCH]].any(),
            "one attack": attacks.max() == 1,
            "two attacks at once": attacks.max() > 1,
        }
        return ", ".join(name for name, holds in parts.items() if holds) or "no keys"


class Faults(Document):
    game: GameInfo
    seed: int
    trials: PositiveInt
    minutes: PositiveFloat
    """Of the keys that were tried."""
    judges_health: bool
    """False if no blow was seen to change a display."""
    faults: tuple[Fault, ...]
    old: tuple[bool, ...] = ()
    """For each fault of an earlier engine that was tried again, whether this one has it."""

    def rates(self) -> dict[str, float]:
        """Faults a minute, in all and of each kind."""
        counts = Counter[str](fault.kind for fault in self.faults)
        return {kind: count / self.minutes for kind, count in {"all": counts.total(), **counts}.items()}

    def scores(self) -> dict[str, Series]:
        """Those of two engines are paired, if their searches had one seed."""
        fresh = np.isin(np.arange(self.trials), [fault.trial for fault in self.faults])
        return {
            name: Series(np.arange(len(shown)).astype(str), shown.astype(float))
            for name, shown in {"search/faults": fresh, "search/old_faults": np.array(self.old)}.items()
            if len(shown)
        }

    def traces(self, cut_only: bool = False) -> tuple[Trace, ...]:
        chosen = (fault for fault in self.faults if fault.is_cut or not cut_only)
        return tuple(Trace(start_state=fault.start_state, rows=fault.rows) for fault in chosen)

    def groups(self) -> dict[str, list[Fault]]:
        """Those that were cut, with their like. The largest group comes first, and in each the shortest trace."""
        groups: dict[str, list[Fault]] = defaultdict(list)
        for fault in sorted((fault for fault in self.faults if fault.is_cut), key=lambda fault: len(fault.rows)):
            groups[f"{fault.kind}: {fault.play}"].append(fault)
        return dict(sorted(groups.items(), key=lambda group: -len(group[1])))
