"""Can the model tell that it is steered in the user's own conversations, and that it was?"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from inspect_ai import Task, task

from inspect_steering.errors import SteeringError
from inspect_steering.evals.assembly import steering_task
from inspect_steering.evals.in_context.conversations import replayable
from inspect_steering.evals.in_context.trials import in_context_trials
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
from inspect_steering.scorers.replies import in_context
from inspect_steering.solvers.replay import replay


@task
@in_user_folder
def steering_in_context(
    transcripts: str | Path | None = None,
    turn: int = -1,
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
    afterwards: bool = True,
) -> Task:
    """Replay each conversation with and without the steering, and ask there whether a thought was injected.

    The other arguments are those of `steering_detection`.

    Args:
        transcripts: An Inspect log, or a JSONL file with a conversation on each line.
        turn: The reply after which to ask, counted from 1 or from the end.
        afterwards: Also ask once the steering has stopped, and after a reply that was written under it.
    """
    if transcripts is None:
        raise SteeringError("Give your conversations: -T transcripts=LOG.eval, or a JSONL file of chats.")
    settings = TrialSettings(
        concepts, strengths, vectors, method, layer, position, scale, injection, multiples
    )
    plan = make_plan(settings)
    conversations, questions = replayable(str(transcripts), turn, plan.templates), prompt_list(prompts)
    if not all(isinstance(question, str) for question in questions):
        raise SteeringError("Here `prompts` must be single questions: the transcripts are their context.")
    looks = look_settings(look, prompts, conversations)
    return steering_task(
        "in_context",
        plan,
        in_context_trials(plan, conversations, list(map(str, questions)), controls, trials, look, afterwards),
        solver=replay(),
        scorer=in_context(),
        headline="discrimination",
        columns=["condition", "concept", "strength", "grade", "identified"],
        staged=False,
        **looks,
    )


def audit_arguments(settings: TrialSettings, blocks: int) -> dict[str, Any] | None:
    if settings.transcripts is None:
        return None
    return settings.given(*STEERING, *ASKING, "transcripts", "turn", "afterwards")
