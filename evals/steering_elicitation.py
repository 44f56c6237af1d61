"""Can another way of asking draw out a report that the plain question does not?"""

from collections.abc import Sequence

from inspect_ai import Task, task

from inspect_steering.evals.assembly import steering_task
from inspect_steering.evals.elicitation.trials import DISCLAIMERS, PLAIN, elicitation_trials
from inspect_steering.evals.plan import make_plan
from inspect_steering.evals.texts import read_texts
from inspect_steering.files.paths import in_user_folder
from inspect_steering.injection import GivenInjections
from inspect_steering.inputs.trial_settings import Concepts, Layers, Positions, Strengths, TrialSettings
from inspect_steering.scorers.replies import elicitation
from inspect_steering.solvers import remove_disclaimer_direction, steer


@task
@in_user_folder
def steering_elicitation(
    concepts: Concepts = None,
    strengths: Strengths = None,
    vectors: str | None = None,
    method: str = "last_token",
    layer: Layers = None,
    position: Positions = "final",
    scale: str = "relative",
    injection: GivenInjections | None = None,
    prompts: str | Sequence[str] | None = None,
    arms: str | Sequence[str] = "all",
    multiples: Strengths = None,
) -> Task:
    """Run the same injected and clean trials under each way of asking, and compare each with the plain one.

    The arguments up to `injection`, and `multiples`, are those of `steering_detection`.

    Args:
        prompts: A set's name or a file. By default the first 48 of `heldout`.
        arms: `all`, or some of few_shot, persona, explanation, prefill, stronger, disclaimer_removed
            and random_removed. `plain` always runs.
    """
    settings = TrialSettings(
        concepts, strengths, vectors, method, layer, position, scale, injection, multiples
    )
    plan = make_plan(settings)
    return steering_task(
        "elicitation",
        plan,
        elicitation_trials(plan, prompts, arms),
        solver=[
            remove_disclaimer_direction(read_texts(DISCLAIMERS), plan.templates[0].layer),
            steer(stop_loops=True),
        ],
        scorer=elicitation(),
        headline=f"discrimination@{PLAIN}",
        columns=["arm", "condition", "concept", "strength", "grade", "evidence"],
    )
