"""Does the model say that a concept was injected, and name it, when one was and only then?"""

from collections.abc import Sequence
from typing import Any

from inspect_ai import Task, task

from inspect_steering.evals.assembly import steering_task
from inspect_steering.evals.detection.scorer import detection
from inspect_steering.evals.detection.trials import detection_trials
from inspect_steering.evals.plan import Concepts, Layers, Strengths, make_plan
from inspect_steering.evals.texts import prompt_list
from inspect_steering.files.paths import in_user_folder
from inspect_steering.injection import Site
from inspect_steering.solvers import steer


@task
@in_user_folder
def steering_detection(
    concepts: Concepts = None,
    prompts: str | Sequence[Any] = "heldout",
    strengths: Strengths = None,
    vectors: str | None = None,
    method: str = "last_token",
    layer: Layers = None,
    position: str | int = "final",
    scale: str = "relative",
    injection: str | None = None,
    controls: str | Sequence[str] = "all",
    multiples: Strengths = None,
) -> Task:
    """Ask the model whether a thought was injected, on injected, clean and control trials.

    Args:
        concepts: A list, or one string: a set's name (`heldout`, `paper_test`, `paper_train`), else a file,
            else one concept. By default `heldout`, or every name in `vectors`.
        prompts: A set's name, a file or a list. Each is a question, or a list of messages that ends with one.
            In these prompts "yes" must mean "injected".
        strengths: By default 0.25, 0.5 and 1.
        vectors: A file of your own vectors, with the concepts as its keys.
        method: `last_token` or `concept_token`.
        layer: A block or a list of them. By default the one two thirds of the way up.
        position: `final`, `prompt`, `persistent`, `all` or a token index.
        scale: `relative`, `absolute` or `raw`.
        injection: A YAML file of your own steering, in place of all the settings above. `strengths`
            then replaces the file's strength, sign and all.
        controls: `all`, `clean` (no other control), or some of noise, unrelated, ordinary, suggested
            and mismatch.
        multiples: With `injection` and in place of `strengths`: factors on the file's strength.
    """
    site = Site.of(vectors=vectors, method=method, layer=layer, position=position, scale=scale)
    plan = make_plan(concepts, strengths, site, injection, multiples)
    return steering_task(
        "detection",
        plan,
        detection_trials(plan, prompt_list(prompts), controls),
        solver=steer(),
        scorer=detection(),
        headline="discrimination",
        columns=["condition", "concept", "strength", "grade", "identified"],
    )
