"""Which tasks an audit runs on each model."""

from typing import Any, Literal

from inspect_ai import Task

from inspect_steering import evals
from inspect_steering.injection import resolve_layers

Suite = Literal["standard", "full"]


def suite_tasks(suite: Suite, settings: dict[str, Any], has_adapter: bool, blocks: int) -> list[Task]:
    """`settings` are arguments of `steering_detection`. Each other task gets those that it shares."""

    def shared(*without: str) -> dict[str, Any]:
        return {key: value for key, value in settings.items() if key not in ("prompts", "controls", *without)}

    tasks = [evals.steering_detection(**settings), evals.steering_forced_choice(**shared())]
    if suite == "standard":
        return tasks
    # The window's own strengths are relative, so in another unit the user's are all that it can go by.
    window = shared("strengths") if settings.get("scale", "relative") == "relative" else shared()
    tasks += [
        evals.steering_window(**window),
        evals.steering_hawthorne(**shared()),
        evals.steering_elicitation(**shared()),
    ]
    if has_adapter:
        site = {"layer": settings["layer"]} if "layer" in settings else {}
        usual = resolve_layers(settings.get("layer"), blocks)
        others = {round(blocks * share) for share in (0.2, 0.4, 0.55, 0.8)} | {blocks - 1}
        layers = sorted(layer for layer in others if layer < blocks and (layer,) != usual)
        tasks += [evals.steering_side_effects(**site), evals.steering_transfer(layers=layers, **site)]
    return tasks
