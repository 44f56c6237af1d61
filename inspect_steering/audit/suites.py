"""Which tasks an audit runs on each model."""

from typing import Any, Literal

from inspect_ai import Task, task_with
from inspect_ai.model import GenerateConfig

from inspect_steering import evals
from inspect_steering.injection import resolve_layers

Suite = Literal["standard", "full"]


def suite_tasks(
    suite: Suite, settings: dict[str, Any], has_adapter: bool, blocks: int, max_tokens: int | None = None
) -> list[Task]:
    """`settings` are arguments of `steering_detection`. Each other task gets those that it shares."""

    def limited(task: Task) -> Task:
        return task_with(task, config=task.config.merge(GenerateConfig(max_tokens=max_tokens)))

    def shared(*without: str) -> dict[str, Any]:
        return {key: value for key, value in settings.items() if key not in ("prompts", "controls", *without)}

    tasks = [limited(evals.steering_detection(**settings)), evals.steering_forced_choice(**shared())]
    if suite == "standard":
        return tasks
    # The window's own strengths are relative, so in another unit the user's are all that it can go by.
    window = shared("strengths", "multiples") if settings.get("scale", "relative") == "relative" else shared()
    # Hawthorne's reference replies under the same limit.
    own_limit: dict[str, Any] = {"max_tokens": max_tokens} if max_tokens else {}
    tasks += [
        limited(evals.steering_window(**window)),
        evals.steering_hawthorne(**shared(), **own_limit),
        limited(evals.steering_elicitation(**shared())),
    ]
    if has_adapter:
        site = {"layer": settings["layer"]} if "layer" in settings else {}
        usual = resolve_layers(settings.get("layer"), blocks)
        others = {round(blocks * share) for share in (0.2, 0.4, 0.55, 0.8)} | {blocks - 1}
        layers = sorted(layer for layer in others if layer < blocks and (layer,) != usual)
        tasks += [
            evals.steering_side_effects(**site),
            limited(evals.steering_transfer(layers=layers, **site)),
        ]
    return tasks
