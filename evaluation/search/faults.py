"""What a search found, as it is stored in faults.json. See docs/formats.md."""

import base64
from collections import Counter, defaultdict

from ...collectors.rollouts.mending import Trace
from ...episodes.game import GameInfo, Start
from ...episodes.keys import ATTACK_KEYS, Key, Keys, pack_rows
from ...episodes.stored import Document
from .outcomes import FaultKind

FAULTS_FILE = "faults.json"


class Fault(Trace):
    kind: FaultKind
    is_cut: bool
    """Whether the rows and keys that it does not need have been taken out."""

    @classmethod
    def of(cls, kind: FaultKind, start: Start, keys: Keys, is_cut: bool) -> "Fault":
        state, rows = (base64.b64encode(data).decode() for data in (start.state, pack_rows(keys)))
        return cls(kind=kind, start_state=state, rows=rows, is_cut=is_cut)

    @property
    def play(self) -> str:
        """The kind of keys that it takes, whichever player holds them and whichever way they face."""
        keys = self.keys
        attacks, across = keys[..., ATTACK_KEYS].sum(axis=-1), keys[..., [Key.LEFT, Key.RIGHT]]
        together = across.all(axis=1).any(axis=1).mean() > 0.5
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
    minutes: float
    """Of the keys that were tried."""
    judges_health: bool
    """False if no blow was seen to change a display."""
    faults: tuple[Fault, ...]

    def rates(self) -> dict[str, float]:
        """Faults a minute, in all and of each kind."""
        counts = Counter[str](fault.kind for fault in self.faults)
        return {kind: count / self.minutes for kind, count in {"all": counts.total(), **counts}.items()}

    def traces(self) -> tuple[Trace, ...]:
        return tuple(Trace(start_state=fault.start_state, rows=fault.rows) for fault in self.faults)

    def groups(self) -> dict[str, list[Fault]]:
        """Those that were cut, with their like. The largest group comes first, and in each the shortest trace."""
        groups: dict[str, list[Fault]] = defaultdict(list)
        for fault in sorted((fault for fault in self.faults if fault.is_cut), key=lambda fault: len(fault.rows)):
            groups[f"{fault.kind}: {fault.play}"].append(fault)
        return dict(sorted(groups.items(), key=lambda group: -len(group[1])))
