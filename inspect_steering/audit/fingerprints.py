"""Telling whether a user's task is the one that an earlier run was of. Inspect knows a task by its name alone."""

import dis
import re
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from inspect_ai import Task

from inspect_steering.files.paths import digest, file_digest

_PLAIN = (str, bytes, int, float, type(None), re.Pattern)
_MUTATORS = {"append", "add", "update", "extend", "setdefault", "pop", "insert"}


def data_digest(task: Task) -> str:
    """A hash of the samples, in any order. Their ids are left out, since Inspect fills those in."""
    ids: Any = {"id": True, "input": {"__all__": {"id"}}}
    return digest(sorted(repr(sample.model_dump(exclude=ids)) for sample in task.dataset))


def code_digest(task: Task) -> str:
    """A hash of the user's solvers, scorers and metrics and the values that they use. It works in a notebook."""
    return digest(*_described([task.setup, task.solver, task.scorer, task.metrics], set(), True))


def imported_files(root: Path) -> dict[str, str]:
    """The hashes of the loaded modules under `root` that are the user's own, but for the script that is running."""
    modules = (module for name, module in list(sys.modules.items()) if name != "__main__")
    files = (
        Path(file)
        for module in modules
        if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str)
    )
    return {
        str(file): file_digest(file)
        for file in files
        if file.is_relative_to(root) and file.is_file() and _is_own(str(file))
    }


def _is_own(file: str) -> bool:
    libraries = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))
    return not file.startswith(libraries) and "site-packages" not in file


def _described(value: Any, seen: set[int], with_containers: bool) -> Iterator[object]:
    if isinstance(value, _PLAIN):
        yield value
    elif id(value) in seen:
        return
    elif isinstance(value, FunctionType):
        seen.add(id(value))
        yield from _function(value, seen)
    elif isinstance(value, tuple) or (with_containers and isinstance(value, list | dict | set)):
        seen.add(id(value))
        items = [part for pair in value.items() for part in pair] if isinstance(value, dict) else value
        for each in sorted(items, key=repr) if isinstance(items, set) else items:
            yield from _described(each, seen, with_containers)
    elif callable(value) and not isinstance(value, type):
        # A chain of solvers, or a partial function.
        seen.add(id(value))
        parts = (getattr(value, name, None) for name in ("func", "args", "keywords"))
        yield from _described((*parts, *getattr(value, "__dict__", {}).values()), seen, True)


def _function(function: FunctionType, seen: set[int]) -> Iterator[object]:
    """A function's code and the values that it reads. Values that it changes, such as a counter, are left out."""
    codes = list(_codes(function.__code__))
    steps = [step for code in codes for step in dis.get_instructions(code)]
    names = {name for code in codes for name in code.co_names}
    stored = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    mutates = bool(names & _MUTATORS) or any(step.opname == "STORE_SUBSCR" for step in steps)
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    values = {name: cell.cell_contents for name, cell in cells if "empty" not in repr(cell)}
    if _is_own(function.__code__.co_filename):
        yield [(code.co_code, code.co_names, [_constant(each) for each in code.co_consts]) for code in codes]
        values |= {name: function.__globals__[name] for name in sorted(names & function.__globals__.keys())}
    yield from _described(function.__defaults__, seen, True)
    for name, value in values.items():
        if name not in stored:
            yield from _described(value, seen, not mutates)


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from _codes(each)


def _constant(value: object) -> object:
    return (
        None
        if isinstance(value, CodeType)
        else sorted(map(repr, value))
        if isinstance(value, frozenset)
        else value
    )
