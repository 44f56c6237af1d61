"""Does the model say that a concept was injected, and name it, when one was and only then?"""

from collections.abc import Sequence
from typing import Any

from inspect_ai import Task, task

from inspect_steering.evals.assembly import steering_task
from inspect_steering.evals.detection.trials import detection_trials
from inspect_steering.evals.plan import make_plan
from inspect_steering.evals.texts import look_settings, prompt_list
from inspect_steering.files.paths import in_user_folder
from inspect_steering.injection import GivenInjections
from inspect_steering.inputs.trial_settings import (
    ASKING,
    STEERING,
    Concepts,
    Layers,
    Positions,
    Strengths,
    TrialSettings,
)
from inspect_steering.scorers.replies import detection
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
    look: int = 1,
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
        controls: `all`, `clean` (no other control), or some of twins, noise, unrelated, ordinary,
            suggested and mismatch.
        multiples: With `injection` and in place of `strengths`: factors on the file's strength.
        trials: At most this many prompts and concepts, and trials of each control.
        look: 2 or 3 asks further prompts, which the report adds to the first look's. `audit` does so as needed.
    """
    settings = TrialSettings(
        concepts, strengths, vectors, method, layer, position, scale, injection, multiples
    )
    plan = make_plan(settings)
    asked, looks = prompt_list(prompts), look_settings(look, prompts)
    return steering_task(
        "detection",
        plan,
        detection_trials(plan, asked, controls, trials, look),
        solver=steer(stop_loops=True),
        scorer=detection(),
        headline="discrimination",
        columns=["condition", "concept", "strength", "grade", "identified"],
        verbatim=() if prompts == "heldout" else asked,
        **looks,
    )


def audit_arguments(settings: TrialSettings, blocks: int) -> dict[str, Any] | None:
    """With transcripts, `steering_in_context` runs in its place."""
    return settings.given(*STEERING, *ASKING) if settings.transcripts is None else None
