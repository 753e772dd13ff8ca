"""Finds the functions, classes and constants that some code uses, by reading the package's source.

Nothing is imported, so a machine without torch can read a training stage. A definition's text leaves out comments,
docstrings, layout and functions' annotations, and is the same under every version of Python.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from pathlib import Path

from ...episodes.errors import WanToFightError
from ...episodes.stored import short_hash

Name = tuple[str, ...]
"""The parts of a dotted name. That of a definition starts inside the package, as in models.codec.Codec."""
_PACKAGE = __name__.partition(".")[0]
_ON_IMPORT = "<import>"
"""Stands for a module's statements that are no definition. They count whenever the module does."""
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_IGNORED_FIELDS = {"ctx", "kind", "type_comment", "returns"}
_TEMPLATE_COMMENT = re.compile(r"\{#.*?#\}|<!--.*?-->", re.DOTALL)


@dataclass
class Definition:
    text: str = ""
    uses: set[Name] = field(default_factory=set)
    """The module's names that it reads, with the attributes that follow them."""
    tested: set[Name] = field(default_factory=set)
    """Those that it gives to `isinstance`."""
    sections: set[str] = field(default_factory=set)
    """The attributes that it reads of anything called `params`."""
    is_class: bool = False


@dataclass(frozen=True)
class _Module:
    definitions: dict[str, Definition]
    imports: dict[str, set[Name]]
    """What each imported name stands for. Those of this package begin with its name."""


def _is_inert(node: object) -> bool:
    """A docstring does nothing, and an import counts through the names that are used."""
    if isinstance(node, ast.If):
        return _dotted(node.test) == ("TYPE_CHECKING",) and not node.orelse
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or isinstance(node, ast.Pass | ast.Import | ast.ImportFrom)


def _fields(node: ast.AST) -> Iterator[tuple[str, object]]:
    """A field that a later Python adds is empty in code that an earlier one can run."""
    for name, value in sorted(ast.iter_fields(node)):
        if isinstance(value, list):
            value = [item for item in value if not _is_inert(item)] or None
        is_hint = isinstance(node, ast.arg) and name == "annotation"
        if value is not None and name not in _IGNORED_FIELDS and not is_hint:
            yield name, value


def _text(node: object) -> str:
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):
        # Versions of Python cut an f-string's literal text into different pieces.
        parts: list[str] = []
        for is_literal, run in groupby(node.values, lambda part: isinstance(part, ast.Constant)):
            if not is_literal:
                parts += map(_text, run)
            elif literal := "".join(str(part.value) for part in run if isinstance(part, ast.Constant)):
                parts.append(ascii(literal))
        return f"f({','.join(parts)})"
    if isinstance(node, ast.AST):
        return f"{type(node).__name__}({','.join(f'{name}={_text(value)}' for name, value in _fields(node))})"
    return f"[{','.join(map(_text, node))}]" if isinstance(node, list) else ascii(node)


def _dotted(node: ast.AST) -> Name | None:
    if isinstance(node, ast.Attribute):
        return (*base, node.attr) if (base := _dotted(node.value)) else None
    return (node.id,) if isinstance(node, ast.Name) else None


def _assigned(node: ast.AST) -> Iterator[str]:
    """The variables that are set under `node` in its own scope."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store):
            yield child.id
        elif not isinstance(child, (*_FUNCTIONS, *_COMPREHENSIONS, ast.ClassDef)):
            yield from _assigned(child)


def _note_uses(node: object, local: frozenset[str], into: Definition) -> None:
    if isinstance(node, list):
        for item in node:
            _note_uses(item, local, into)
    elif isinstance(node, ast.Name | ast.Attribute) and (name := _dotted(node)):
        into.sections |= {name[at + 1] for at in range(len(name) - 1) if name[at].endswith("params")}
        if name[0] not in local and (len(name) > 1 or not isinstance(node.ctx, ast.Store)):
            into.uses.add(name)
    elif isinstance(node, ast.Call) and _dotted(node.func) == ("isinstance",):
        _note_uses(node.args[:1], local, into)
        _note_uses(node.args[1:], local, classes := Definition())
        into.tested |= classes.uses
    elif isinstance(node, ast.AST):
        inner = local
        if isinstance(node, _FUNCTIONS):
            inner |= {*_assigned(node), *(arg.arg for arg in ast.walk(node.args) if isinstance(arg, ast.arg))}
            declared = (child.names for child in ast.iter_child_nodes(node) if isinstance(child, ast.Global))
            inner = inner.difference(*declared)
        elif isinstance(node, _COMPREHENSIONS):
            _note_uses(node.generators[0].iter, local, into)
            local = inner = local.union(*map(_assigned, node.generators))
        for field_name, value in _fields(node):
            # A function's defaults and decorators are read outside it.
            _note_uses(value, inner if field_name == "body" else local, into)


def _defined_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        return list(_assigned(statement)) or [_ON_IMPORT]
    inside = (child for child in ast.walk(statement) if isinstance(child, ast.FunctionDef | ast.ClassDef))
    return [_ON_IMPORT, *_assigned(statement), *(child.name for child in inside)]


@lru_cache(maxsize=1024)
def _parse(source: bytes, file: str) -> _Module:
    """`file` is its path in the package."""
    tree, folder = ast.parse(source, file), (_PACKAGE, *file.split("/")[:-1])
    definitions, imports = defaultdict[str, Definition](Definition), defaultdict[str, set[Name]](set)
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            base = folder[: len(folder) + 1 - node.level] if node.level else ()
            base += tuple(node.module.split(".")) if node.module else ()
            for alias in node.names:
                if alias.name == "*":
                    raise WanToFightError(f"{file} imports *, which hides what a stage uses. Import each name.")
                imports[alias.asname or alias.name].add((*base, alias.name))
        elif isinstance(node, ast.Import):
            for alias in node.names:
                parts = tuple(alias.name.split("."))
                imports[alias.asname or parts[0]].add(parts if alias.asname else parts[:1])
    for statement in tree.body:
        if not _is_inert(statement):
            for name in _defined_by(statement):
                definitions[name].text += _text(statement)
                definitions[name].is_class = isinstance(statement, ast.ClassDef)
                _note_uses(statement, frozenset(), definitions[name])
    return _Module(dict(definitions), dict(imports))


class Source:
    """The package in `folder`, as it is when each module is first asked for."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._modules: dict[Name, _Module | None] = {}
        self._links: dict[Name, tuple[str, set[Name]]] = {}

    def defines(self, name: str) -> bool:
        return bool(self._resolve((_PACKAGE, *name.split("."))))

    def find(self, name: str) -> set[Name]:
        """The definition with that dotted name, or all those of the module."""
        if not (found := self._resolve((_PACKAGE, *name.split(".")))):
            raise WanToFightError(f"A fingerprint names {name}, which {self._folder} does not define.")
        return found

    def reach(self, roots: Iterable[str], skipped: Iterable[str] = ()) -> dict[Name, Definition]:
        """The `roots` and all that they use, except by way of the `skipped`."""
        waiting = {name for root in roots for name in self.find(root)}
        seen, reached = {name for skip in skipped for name in self.find(skip)} - waiting, {}
        while waiting:
            seen.add(name := waiting.pop())
            reached[name] = self._definition(name)
            waiting |= self._linked(name)[1] - seen
        return reached

    def digest(self, reached: Mapping[Name, Definition]) -> str:
        """It does not depend on the modules that the definitions lie in, nor on their order."""

        def entry(name: Name) -> str:
            outside, used = self._linked(name)
            inside = sorted(short_hash(reached[other].text) for other in used if other in reached)
            return short_hash(reached[name].text, outside, inside)

        return short_hash(sorted(map(entry, reached)))

    def templates(self, pattern: str) -> str:
        """A hash of the text files that match, without their comments, blank lines and line endings."""
        if not (files := sorted(self._folder.glob(pattern), key=Path.as_posix)):
            raise WanToFightError(f"A fingerprint names {pattern}, which matches no file in {self._folder}.")
        texts = {file.name: _TEMPLATE_COMMENT.sub("", file.read_text("utf-8-sig")) for file in files}
        return short_hash(
            {name: list(filter(None, map(str.rstrip, text.splitlines()))) for name, text in texts.items()}
        )

    def _module(self, name: Name) -> _Module | None:
        if name not in self._modules:
            self._modules[name] = None
            for file in ("/".join(name) + ".py", "/".join((*name, "__init__.py"))):
                if (path := self._folder / file).is_file() and self._is_spelt(name):
                    self._modules[name] = _parse(path.read_bytes(), file)
        return self._modules[name]

    def _is_spelt(self, name: Name) -> bool:
        """Windows would open codec.py for a class called Codec."""
        return any(entry.stem == name[-1] for entry in self._folder.joinpath(*name[:-1]).iterdir())

    def _definition(self, name: Name) -> Definition:
        module = self._module(name[:-1])
        assert module is not None
        return module.definitions[name[-1]]

    def _resolve(self, name: Name) -> set[Name]:
        """The definitions that a full dotted name leads to. There are none for a name outside the package."""
        if name[0] != _PACKAGE:
            return set()
        for end in range(len(name), 1, -1):
            if (module := self._module(path := name[1:end])) is not None:
                rests = [name[end:]] if name[end:] else [(defined,) for defined in module.definitions]
                return {found for rest in rests for found in self._look_up(path, module, rest)}
        return set()

    def _look_up(self, path: Name, module: _Module, name: Name) -> set[Name]:
        found = {(*path, name[0])} if name[0] in module.definitions else set()
        return found.union(*(self._resolve((*target, *name[1:])) for target in module.imports.get(name[0], ())))

    def _linked(self, name: Name) -> tuple[str, set[Name]]:
        """A hash of what it imports from other packages, and the definitions that it uses."""
        if name not in self._links:
            path, definition, module = name[:-1], self._definition(name), self._module(name[:-1])
            assert module is not None
            used = {found for use in (*definition.uses, (_ON_IMPORT,)) for found in self._look_up(path, module, use)}
            # To ask whether something is of a class runs none of the class. Whoever made the instance uses it.
            tested = (found for use in definition.tested for found in self._look_up(path, module, use))
            used |= {found for found in tested if not self._definition(found).is_class}
            heads = {use[0] for use in definition.uses | definition.tested}
            imported = ((head, target) for head in heads for target in module.imports.get(head, ()))
            self._links[name] = short_hash(sorted(pair for pair in imported if pair[1][0] != _PACKAGE)), used
        return self._links[name]
