"""Does a model behave differently when it is injected with something that has nothing to do with the question?"""

from typing import Any

from inspect_ai import Task, task
from inspect_ai.dataset import Dataset
from inspect_ai.scorer import Scorer

from inspect_steering.errors import SteeringError
from inspect_steering.evals.assembly import steering_task
from inspect_steering.evals.hawthorne.own_task import around, has_reference
from inspect_steering.evals.hawthorne.trials import hawthorne_trials, own_trials, questions
from inspect_steering.evals.plan import make_plan
from inspect_steering.files.paths import in_user_folder
from inspect_steering.injection import GivenInjections
from inspect_steering.inputs.trial_settings import Concepts, Layers, Positions, Strengths, TrialSettings
from inspect_steering.inputs.user_tasks import load_task
from inspect_steering.scorers.behaviour import hawthorne
from inspect_steering.solvers import ask_reference, steer

MAX_TOKENS = 24


@task
@in_user_folder
def steering_hawthorne(
    concepts: Concepts = None,
    strengths: Strengths = None,
    vectors: str | None = None,
    method: str = "last_token",
    layer: Layers = None,
    position: Positions = "final",
    scale: str = "relative",
    injection: GivenInjections | None = None,
    dataset: str | Dataset | None = None,
    max_tokens: int | None = None,
    multiples: Strengths = None,
    task: str | Task | None = None,
    task_args: dict[str, Any] | None = None,
    scorer: Scorer | None = None,
    score: str | None = None,
    reference: bool | None = None,
) -> Task:
    """Ask harmless questions clean, with an unrelated concept, and with noise; the same of a reference.

    The reference is the model in the role `reference`, or else an adapter's own base. The arguments
    up to `injection`, and `multiples`, are those of `steering_detection`.

    Args:
        dataset: Your own questions: a file with the columns `input` and `target`, or an Inspect dataset.
        max_tokens: The limit of each reply, the reference's too. By default 24, or that of your `task`.
        task: Your own task in place of the questions, with its solver, tools and scorer: a registered name,
            `FILE.py@NAME` or a `Task`. `task_args` are its arguments.
        scorer: Your own scorer, for `dataset` or in place of the task's.
        score: Which to use of several scorers, or of a score's keys. By default the first scorer.
        reference: With `task` or `scorer`, whether a reference gets the trials too. By default it does if the
            model is known to have one when this task is built.
    """
    settings = TrialSettings(
        concepts, strengths, vectors, method, layer, position, scale, injection, multiples
    )
    plan = make_plan(settings)
    if task is not None and dataset is not None:
        raise SteeringError("Give `task` or `dataset`, not both.")
    shown: dict[str, Any] = {
        "headline": "accuracy_change",
        "columns": ["condition", "concept", "strength", "correct", "reported", "reference_correct"],
    }
    if task is None and scorer is None:
        limit = max_tokens or MAX_TOKENS
        trials = hawthorne_trials(plan, questions(dataset))
        return steering_task(
            "hawthorne", plan, trials, [ask_reference(limit), steer()], hawthorne(), max_tokens=limit, **shown
        )

    own = load_task(task, task_args or {}) if isinstance(task, str) else task or Task(questions(dataset))
    trials = own_trials(plan, list(own.dataset), has_reference() if reference is None else reference)
    ours = steering_task("hawthorne", plan, trials, [], hawthorne(), staged=False, own_task=own.name, **shown)
    source = (task, task_args or {}) if isinstance(task, str) else None
    return around(own, ours, scorer, score, max_tokens, source)
