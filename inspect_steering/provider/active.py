"""Which model Inspect is evaluating."""

import os

from inspect_ai.model import Model, get_model


def active_model() -> Model | None:
    """The model of the eval that is running or building its task, or None outside an eval."""
    # Outside an eval Inspect builds this variable's model, which may be costly and may not be the one that runs.
    if not (os.environ.get("INSPECT_EVAL_MODEL") or "steered/").startswith("steered/"):
        return None
    try:
        model = get_model(memoize=False)
    except ValueError:
        return None
    # An eval's own model is the same object each time.
    return model if model is get_model(memoize=False) else None
