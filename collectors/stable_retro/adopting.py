"""Makes a game file from an integration. What that does not say, such as the boxes, is found by experiment."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from ...episodes.errors import WanToFightError
from ...episodes.keys import PLAYERS
from ..discovery.booting import two_people_play
from ..discovery.experiments import Discovery, Progress, discover
from ..discovery.findings import Fields, Finding
from ..libretro.console import Console
from ..libretro.ram import Condition, RamValue, read_memory
from ..libretro.spec import LibretroSpec
from ..libretro.states import State
from .integration import Integration

_WAITS, _WAIT_FRAMES = 5, 90


def adopt_integration(
    integration: Integration, files: Mapping[str, str], health: Sequence[str] | None, effort: float, progress: Progress
) -> Discovery:
    """`files` are the core, ROM and BIOS by full paths. `health` names each player's variable of health or score."""
    given: Fields = {"name": integration.name, **files, "ram": integration.layout()}
    if integration.platform.options and Path(files["core"]).name.startswith(integration.platform.core):
        given["options"] = dict(integration.platform.options)
    variables, names = integration.variables(), health or integration.health_names()
    if unknown := [name for name in names or () if not variables.get(name)]:
        usable = ", ".join(name for name, value in variables.items() if value)
        raise WanToFightError(f"data.json has no variable {unknown[0]!r} that can be read here. Choose from: {usable}.")
    with Console(LibretroSpec.parse(given, integration.folder), integration.folder) as console:
        integration.check_rom(console.rom)
        states = _two_player_states(console, integration.states())
        console.core.load(next(iter(states.values()), console.booted).core)
        offered = _health(console, names, [variables[name] or {} for name in names]) if names else None
        ends = [group for group in integration.round_over() if _is_usable(console, group)]
        packed = {path.stem: state.pack(console.info) for path, state in states.items()}
    # Each state may show other characters, and only the user knows which.
    names_in = {
        stem: [f"p{player + 1}" + f"-{stem}" * (len(packed) > 1) for player in range(PLAYERS)] for stem in packed
    }
    with TemporaryDirectory(prefix="wantofight-") as scratch:
        for stem, data in packed.items():
            Path(scratch, stem).write_bytes(data)
        given["starts"] = [{"players": names_in[stem], "state": str(Path(scratch, stem))} for stem in packed]
        scenario = Finding("round_over", "likely", "the `done` of scenario.json", {"round_over": ends})
        found = discover(given, effort, progress, [*([offered] if offered else []), *([scenario] if ends else [])])
    evidence = f"both pads move something in {len(states)} of the integration's {len(integration.states())} states"
    found.add(Finding("starts", "sure" if states else "not found", evidence))
    return found


def _two_player_states(console: Console, paths: Sequence[Path]) -> dict[Path, State]:
    """Each as it is once both can move, since a state is often saved before the round is called."""
    states = {}
    for path in paths:
        console.read_state(path)
        for _ in range(_WAITS):
            if two_people_play(console.core):
                states[path] = State(console.core.save(), console.core.frame(), ())
                break
            for _ in range(_WAIT_FRAMES):
                console.core.run([])
    return states


def _health(console: Console, names: Sequence[str], values: Sequence[Fields]) -> Finding | None:
    """A variable that is above 0 as a fight opens is health, and one at 0 is a score."""
    layout, parsed = console.spec.ram, [RamValue(**fields) for fields in values]
    offsets = [offset for value in parsed for offset in value.offsets(layout)]
    if max(offsets) >= len(console.core.ram()):
        return None
    firsts = [value.read(layout, read_memory(console.core, offsets)) for value in parsed]
    if min(firsts) > 0:
        health = [{**value, "scale": round(1 / first + 5e-7, 6)} for value, first in zip(values, firsts, strict=True)]
    else:
        health = [{**value, "scale": -(0.01 ** value.get("bytes", 1)), "offset": 1} for value in reversed(values)]
    return Finding("health", "sure", f"{' and '.join(names)} of data.json pass `verify`", {"health": health})


def _is_usable(console: Console, group: Sequence[Fields]) -> bool:
    tests, layout = [Condition(**fields) for fields in group], console.spec.ram
    offsets = [offset for test in tests for offset in test.offsets(layout)]
    if max(offsets) >= len(console.core.ram()):
        return False
    return not all(test.holds(layout, read_memory(console.core, offsets)) for test in tests)
