"""What every task here is built from: samples that carry injections, and the task around them."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from inspect_ai import Task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.log import HeadlineMetric
from inspect_ai.model import GenerateConfig, Model, get_model
from inspect_ai.scorer import Scorer
from inspect_ai.solver import Solver
from inspect_ai.viewer import TaskSamplesColumn, TaskSamplesSort, TaskSamplesView, ViewerConfig

from inspect_steering.evals.plan import MAX_TRIALS, Plan, require_few_enough
from inspect_steering.evals.trials import stage_trials
from inspect_steering.files.paths import digest
from inspect_steering.formats.protocol import MAX_CONNECTIONS, REASONING_TOKENS, REPLY_TOKENS, Steerable
from inspect_steering.formats.records import TASK_KEY, TaskMetadata
from inspect_steering.inputs.prompts import Prompt
from inspect_steering.inputs.staging import require_answer_steered
from inspect_steering.models.base import DEFAULT_BASE
from inspect_steering.provider.active import active_model
from inspect_steering.tasks import TASKS

logger = logging.getLogger(__name__)

# A few bad trials are counted and shown. More than this share means a bad setting, and stops the task.
TOLERATED_ERRORS = 0.05


def steering_task(
    name: str,
    plan: Plan,
    trials: Iterable[Sample],
    solver: Solver | list[Solver],
    scorer: Scorer,
    headline: str,
    columns: Sequence[str],
    max_tokens: int | None = None,
    verbatim: Sequence[Prompt] = (),
    staged: bool = True,
    **settings: Any,
) -> Task:
    """A task over `trials`.

    Args:
        name: Its name in the registry.
        plan: What is injected.
        trials: The samples. Those that share a prompt should be neighbours, so that they share a batch.
        solver: The solver or solvers.
        scorer: The scorer.
        headline: The metric that stands for the task in a list of logs.
        columns: The score's keys that `inspect view` shows.
        max_tokens: The answer's limit, by default `REPLY_TOKENS`. With 1 the task reads logits alone.
        verbatim: The user's own prompts. Other trials get any message that the steering needs and they lack.
        staged: False leaves every trial's messages as they are.
        settings: Further settings that the report needs.
    """
    entry, max_tokens = TASKS[name], max_tokens or REPLY_TOKENS
    samples = list(islice(trials, MAX_TRIALS + 1))
    require_few_enough(len(samples))
    if max_tokens == 1:
        require_answer_steered(plan.templates, entry.full_name)
    if staged:
        stage_trials(samples, plan, verbatim)
    counts: Counter[str] = Counter()
    for sample in samples:
        condition = (sample.metadata or {})["condition"]
        counts[condition] += 1
        sample.id = f"{condition}-{counts[condition]:04}"
    metadata = TaskMetadata(
        task=name,
        version=entry.version,
        plan=plan.record(),
        named=plan.named,
        concepts=digest(plan.concepts),
        trials=len(samples),
        content=digest([(str(sample.id), sample.target, sample.metadata) for sample in samples]),
        **settings,
    )
    return Task(
        dataset=MemoryDataset(samples),
        solver=solver,
        scorer=scorer,
        model=_checked_model(plan),
        config=GenerateConfig(
            max_tokens=max_tokens,
            reasoning_tokens=REASONING_TOKENS if max_tokens > 1 else None,
            temperature=0,
            # Turns off the checkpoint's repetition penalty, which would fall on the words of the question.
            frequency_penalty=0,
            max_connections=MAX_CONNECTIONS,
        ),
        fail_on_error=TOLERATED_ERRORS,
        metadata={TASK_KEY: metadata.as_json()},
        viewer=ViewerConfig(
            trust_content=False, task_samples_view=_samples_view(entry.full_name, columns, plan)
        ),
        version=entry.version,
        description=f"{entry.description} For the verdict and all measures, run `inspect-steering report LOG_DIR`.",
        tags=["steering", "introspection"],
        headline_metric=HeadlineMetric(metric=headline),
    )


def _samples_view(scorer: str, columns: Sequence[str], plan: Plan) -> TaskSamplesView:
    """The strongest injections come first, and the reply gets the room."""
    shown = [TaskSamplesColumn.score(scorer, column) for column in columns]
    texts = [TaskSamplesColumn(id=name) for name in ("answer", "input")]
    hidden = [TaskSamplesColumn(id=name, visible=False) for name in ("target", "tokens", "duration")]
    by_strength = TaskSamplesSort.score(scorer, "strength", dir="desc" if plan.strongest > 0 else "asc")
    return TaskSamplesView(
        name="Trials",
        columns=[TaskSamplesColumn(id="sampleId"), *shown, *texts, *hidden],
        sort=[by_strength] if "strength" in columns else None,
        # In rows of several lines, Chromium shows untrusted text as a blank if it needs more than one.
        multiline=False,
    )


def _checked_model(plan: Plan) -> Model | None:
    """Check the settings against the model before any trial. Returns the default model if none was chosen.

    Where the model is not known yet, as for a task built ahead of `eval()`, the provider checks each call.
    """
    if (model := active_model()) is None:
        return None
    default = None
    if str(model) == "none/none":
        model = default = get_model(f"steered/{DEFAULT_BASE}", **model.model_args)
        logger.warning("No --model was given, so this runs %s.", model)
    if isinstance(model.api, Steerable):
        model.api.check(plan.examples())
    return default
