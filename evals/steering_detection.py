"""Does the model say that a concept was injected, and name it, when one was and only then?"""

from collections.abc import Sequence
from typing import Any

from inspect_ai import Task, task

from inspect_steering.evals.assembly import steering_task
from inspect_steering.evals.detection.scorer import detection
from inspect_steering.evals.detection.trials import detection_trials
from inspect_steering.evals.plan import Concepts, Layers, Positions, Strengths, make_plan
from inspect_steering.evals.texts import prompt_list
from inspect_steering.files.paths import in_user_folder
from inspect_steering.injection import GivenInjections, Site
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
    position: Positions = "final",
    scale: str = "relative",
    injection: GivenInjections | None = None,
    controls: str | Sequence[str] = "all",
    multiples: Strengths = None,
    trials: int | None = None,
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
        position: As in an `Injection`: `final`, `persistent`, `assistant` and so on.
        scale: `relative`, `absolute`, `raw` or `mean_norm`.
        injection: Your own steering, in place of all the settings above: a YAML file, an `Injection` or a
            list of them. `strengths` then replaces its strength, sign and all.
        controls: `all`, `clean` (no other control), or some of noise, unrelated, ordinary, suggested
            and mismatch.
        multiples: With `injection` and in place of `strengths`: factors on the file's strength.
        trials: For a first look: at most this many prompts and concepts, and trials of each control.
    """
    site = Site.of(vectors=vectors, method=method, layer=layer, position=position, scale=scale)
    plan = make_plan(concepts, strengths, site, injection, multiples)
    asked = prompt_list(prompts)
    return steering_task(
        "detection",
        plan,
        detection_trials(plan, asked, controls, trials),
        solver=steer(),
        scorer=detection(),
        headline="discrimination",
        columns=["condition", "concept", "strength", "grade", "identified"],
        verbatim=() if prompts == "heldout" else asked,
    )
