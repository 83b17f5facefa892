"""Tells whether a method is still the one that made a record."""

import ast
import hashlib
import inspect
import json
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import packages_distributions, version
from itertools import islice
from pathlib import Path

from harness.methods.contract import Method

_PACKAGE = Path(__file__).resolve().parents[1]
# The machinery that declares and calls methods is no part of any of them.
_OUR_METHOD_CODE = ("methods/simulators", "methods/normalizers", "methods/integrators", "methods/models")
_OUR_SHARED_CODE = ("methods/external", "numerics", "metrics")


def fingerprint(methods: Iterable[Method]) -> str:
    """Return a digest of the methods' code, the local modules it imports, their parameters and packages."""
    digest = hashlib.sha256()
    for method in methods:
        # An object's repr can hold its address; its type, and the source that made it, are stable.
        declared = [method.name, dict(method.params), package_versions(method)]
        digest.update(
            json.dumps(declared, skipkeys=True, default=lambda value: type(value).__name__).encode()
        )
        for content in sorted(path.read_bytes() for path in _source_files(method)):
            digest.update(content)
    return digest.hexdigest()[:16]


def package_versions(method: Method) -> dict[str, str]:
    """Return the installed versions of the packages that a method requires."""
    names = {name for module in method.requires for name in _distributions(module.partition(".")[0])}
    return {name: _version(name) for name in sorted(names)}


def _source_files(method: Method) -> set[Path]:
    module = inspect.getmodule(method.target)
    roots = [file for _, file in (*method.based_on, method.origin)] + [getattr(module, "__file__", "")]
    pending = [Path(file) for file in roots if file]
    found = {Path(source) for source in method.sources}
    while pending:
        if (path := pending.pop()) not in found and path.suffix == ".py" and path.is_file():
            found.add(path)
            pending += _local_imports(path)
    return {path for path in found if path.is_file()}


@cache
def _local_imports(path: Path) -> list[Path]:
    """Return the files that `path` imports from its own project, even inside functions."""
    top = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
    installed = [Path(sysconfig.get_path(place)) for place in ("stdlib", "purelib", "platlib")]
    local = [Path(entry) for entry in sys.path if not any(map(Path(entry).is_relative_to, installed))]
    files: list[Path] = []
    for level, parts in _imported_names(path):
        folders = [path.parents[level - 1]] if level else local
        if not level and (top in local or parts[0] == path.relative_to(top).parts[0]):
            folders = [top, *folders]
        stems = [folder.joinpath(*parts) for folder in folders]
        candidates = (file for stem in stems for file in (stem / "__init__.py", stem.with_suffix(".py")))
        files += islice(filter(Path.is_file, candidates), 1)
    ours = [_PACKAGE / folder for folder in (*_OUR_METHOD_CODE, *_OUR_SHARED_CODE)]
    files = [file.resolve() for file in files]
    return [f for f in files if not f.is_relative_to(_PACKAGE) or any(map(f.is_relative_to, ours))]


def _imported_names(path: Path) -> Iterator[tuple[int, list[str]]]:
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = node.module.split(".") if node.module else []
            yield from ((node.level, [*base, alias.name]) for alias in node.names)
            if base:
                yield node.level, base


@cache
def _distributions(module: str) -> list[str]:
    # Listing every installed package takes a moment, so the usual ones are answered first.
    usual = {"scipy": ["scipy"], "sklearn": ["scikit-learn"]}
    return usual.get(module) or list(_all_distributions().get(module, []))


_all_distributions = cache(packages_distributions)
_version = cache(version)
