"""A module whose buffers take their shapes from the game: its roster, or the pixels of its gauges."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F


def look_up(table: Tensor, numbers: Tensor) -> Tensor:
    return F.embedding(numbers.long(), table)


class Tables(nn.Module):
    def fill(self, **tables: Tensor) -> None:
        for name, table in tables.items():
            setattr(self, name, table.to(self.get_buffer(name), copy=True))

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        self.fill(**{name: state_dict[prefix + name] for name in self._buffers if prefix + name in state_dict})
        super()._load_from_state_dict(state_dict, prefix, *rest)
