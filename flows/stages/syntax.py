"""Hashes the syntax trees of the modules that some code imports.

Nothing is imported, so a machine without torch can read a training stage. Comments, docstrings, layout and the version
of Python make no difference.
"""

import ast
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from pathlib import Path

from ...episodes.errors import WanToFightError
from ...episodes.stored import short_hash


def _is_inert(node: object) -> bool:
    if isinstance(node, ast.If):
        return ast.unparse(node.test) == "TYPE_CHECKING" and not node.orelse
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _text(node: object) -> str:
    """`ast.dump` differs between versions of Python, which add empty fields and cut f-strings at other places."""
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):
        parts: list[str] = []
        for is_literal, run in groupby(node.values, lambda part: isinstance(part, ast.Constant)):
            if not is_literal:
                parts += map(_text, run)
            elif literal := "".join(str(part.value) for part in run if isinstance(part, ast.Constant)):
                parts.append(ascii(literal))
        return f"f({','.join(parts)})"
    if isinstance(node, ast.AST):
        fields = (f"{name}={_text(value)}" for name, value in sorted(ast.iter_fields(node)) if value not in (None, []))
        return f"{type(node).__name__}({','.join(fields)})"
    if isinstance(node, list):
        return f"[{','.join(_text(item) for item in node if not _is_inert(item))}]"
    return ascii(node)


def _imports(tree: ast.AST, folder: list[str]) -> Iterator[str]:
    """The dotted names of what may be modules. Within the package, every import is relative."""
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = [*folder[: len(folder) + 1 - node.level], *filter(None, [node.module])]
            yield ".".join(base)
            yield from (".".join([*base, name]) for name in ("__init__", *(alias.name for alias in node.names)))
        elif not isinstance(node, ast.expr) and not _is_inert(node):
            yield from _imports(node, folder)


@lru_cache(maxsize=1024)
def _parse(source: bytes, module: str) -> tuple[str, set[str]]:
    tree = ast.parse(source, module)
    return short_hash(_text(tree)), set(_imports(tree, module.split(".")[:-1]))


def module_hashes(package: Path, roots: Iterable[str], skipped: Iterable[str] = ()) -> dict[str, str]:
    """By dotted name, of the `roots` and all that they import, except by way of the `skipped` modules and folders."""
    waiting, skipped, hashes = set(roots), tuple(skipped), {}
    for name in (*waiting, *skipped):
        if not any(package.joinpath(name.replace(".", "/") + end).exists() for end in ("", ".py")):
            raise WanToFightError(f"A fingerprint names {name}, which is not in {package}.")
    seen: set[str] = set()
    while waiting:
        seen.add(name := waiting.pop())
        path = package / f"{name.replace('.', '/')}.py"
        if path.is_file() and not any(f"{name}.".startswith(f"{skip}.") for skip in skipped):
            hashes[name], imported = _parse(path.read_bytes(), name)
            waiting |= imported - seen
    return hashes
