"""Finds the files that a game file names: by path, inside a Python package, or for a core by its name alone."""

import os
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

from ...episodes.errors import WanToFightError

_SUFFIXES = {"win32": ".dll", "darwin": ".dylib", "linux": ".so"}
_PACKAGE = "package:"


def locate(reference: str, folder: Path) -> Path:
    """A path relative to the game file's `folder`, or `package:NAME/PATH` inside an installed Python package."""
    if not (path := _path(reference, folder)).is_file():
        raise WanToFightError(
            f"{path} is missing. Correct the game file, or for a built-in game give its files with "
            "`wantofight init --game NAME --rom FILE --bios FILE --core FILE`."
        )
    return path.resolve()


def locate_core(reference: str, folder: Path) -> Path:
    """As `locate`, with this system's suffix if need be. A name with no folder is also sought where cores are kept."""
    given = _path(reference, folder)
    stem = given.stem if given.suffix in _SUFFIXES.values() else given.name
    name = stem.removesuffix("_libretro") + "_libretro" + _SUFFIXES.get(sys.platform, ".so")
    folders = [given.parent, *(_core_folders() if is_core_name(reference) else ())]
    for path in (given, given.with_name(stem + Path(name).suffix), *(place / name for place in folders)):
        if path.is_file():
            return path.resolve()
    raise WanToFightError(
        f"The core {name} is missing from {', '.join(map(str, folders))}. Get it with RetroArch's core downloader, or "
        "give its path: as `core` in the game file, or with `wantofight init --game NAME --rom FILE --bios FILE "
        "--core FILE` for a built-in game."
    )


def is_core_name(reference: str) -> bool:
    return not set(reference) & set("/\\:")


def portable(reference: str, folder: Path) -> str:
    """How a game file in `folder` names a file that was named on the command line."""
    path = Path(reference).expanduser().resolve()
    if reference.startswith(_PACKAGE) or (is_core_name(reference) and not path.is_file()):
        return reference
    return (path.relative_to(folder.resolve()) if path.is_relative_to(folder.resolve()) else path).as_posix()


def package_folder(package: str) -> Path | None:
    found = find_spec(package) if package.isidentifier() else None
    return None if found is None or found.origin is None else Path(found.origin).parent


def _path(reference: str, folder: Path) -> Path:
    if not reference.startswith(_PACKAGE):
        return folder / Path(reference.replace("\\", "/")).expanduser()
    package, _, inside = reference.removeprefix(_PACKAGE).partition("/")
    if (installed := package_folder(package)) is None:
        raise WanToFightError(
            f"The game needs the package {package}. For Boxing, run `pip install '.[boxing]'` in the checkout."
        )
    return installed / inside


def _core_folders() -> list[Path]:
    """RetroArch's variable, then stable-retro's cores, then the places where RetroArch's installers keep theirs."""
    home, stable_retro = Path.home(), package_folder("stable_retro")
    folders = [Path(chosen)] if (chosen := os.environ.get("LIBRETRO_DIRECTORY")) else []
    folders += [stable_retro / "cores"] if stable_retro else []
    by_system = {
        "win32": [Path(os.environ.get("APPDATA", home), "RetroArch/cores"), Path("C:/RetroArch-Win64/cores")],
        "darwin": [home / "Library/Application Support/RetroArch/cores"],
    }
    unix = [
        Path(os.environ.get("XDG_CONFIG_HOME", home / ".config"), "retroarch/cores"),
        home / ".var/app/org.libretro.RetroArch/config/retroarch/cores",
        Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or "", "libretro"),
        Path("/usr/lib64/libretro"),
        Path("/usr/lib/libretro"),
    ]
    return folders + by_system.get(sys.platform, unix)
