"""Building a user's task from its name. Inspect has no public function for that."""

import sys
from contextlib import chdir
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from inspect_ai import Task, list_tasks
from inspect_ai.util import registry_create

from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import digest, existing_file


def load_task(spec: str, arguments: dict[str, Any]) -> Task:
    """From a registered name, `FILE.py` or `FILE.py@NAME`."""
    path, _, name = spec.partition(".py@")
    if not (name or spec.endswith(".py")):
        try:
            return registry_create("task", spec, **arguments)
        except LookupError:
            raise SteeringError(
                f"No task is named {spec}. Give a registered name, or FILE.py@NAME."
            ) from None
    file = existing_file(f"{path}.py" if name else path)
    names = [each.name for each in list_tasks(file.name, root_dir=file.parent)]
    if len(chosen := [each for each in names if name in ("", each)]) != 1:
        raise SteeringError(
            f"Name one task of {file.name} as FILE.py@NAME. It has: {', '.join(names) or 'none'}."
        )
    # As under `inspect eval`, the task finds its data and its imports beside its file.
    sys.path.insert(0, str(file.parent))
    try:
        with chdir(file.parent):
            _import(file)
            return registry_create("task", chosen[0], **arguments)
    finally:
        sys.path.remove(str(file.parent))


def _import(file: Path) -> None:
    spec = spec_from_file_location(f"task_{digest(str(file))}", file)
    assert spec and spec.loader
    sys.modules[spec.name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
