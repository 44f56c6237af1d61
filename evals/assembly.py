"""What every task here is built from: samples that carry injections, and the task around them."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from inspect_ai import Task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import GenerateConfig, Model, get_model
from inspect_ai.scorer import Scorer
from inspect_ai.solver import Solver
from inspect_ai.viewer import TaskSamplesColumn, TaskSamplesView, ViewerConfig

from inspect_steering import DEFAULT_BASE
from inspect_steering.evals.plan import MAX_TRIALS, Plan, require_few_enough
from inspect_steering.files.paths import digest
from inspect_steering.files.storage import FORMAT_VERSION
from inspect_steering.protocol import MAX_CONNECTIONS, REPLY_TOKENS, Steerable

logger = logging.getLogger(__name__)

# A few bad trials are counted and shown. More than this share means a bad setting, and stops the task.
TOLERATED_ERRORS = 0.05


def steering_task(
    plan: Plan,
    trials: Iterable[Sample],
    solver: Solver | list[Solver],
    scorer: tuple[str, Scorer],
    columns: Sequence[str],
    max_tokens: int = REPLY_TOKENS,
    version: int = 1,
    **settings: Any,
) -> Task:
    """A task over `trials`.

    Args:
        plan: What is injected.
        trials: The samples. Those that share a prompt should be neighbours, so that they share a batch.
        solver: The solver or solvers.
        scorer: The scorer, after its name, which is the task's without `steering_`.
        columns: The score's keys that `inspect view` shows.
        max_tokens: The reply's limit.
        version: Rises when the task's trials change, so that unlike logs are never pooled.
        settings: Further settings that the report needs.
    """
    samples = list(islice(trials, MAX_TRIALS + 1))
    require_few_enough(len(samples))
    counts: Counter[str] = Counter()
    for sample in samples:
        condition = (sample.metadata or {})["condition"]
        counts[condition] += 1
        sample.id = f"{condition}-{counts[condition]:04}"
    content = digest([(str(sample.id), sample.target, sample.metadata) for sample in samples])
    about = {
        "task": scorer[0],
        "version": version,
        "site": plan.site(),
        "named": plan.named,
        "concepts": digest(plan.concepts),
        "trials": len(samples),
        "content": content,
    }
    shown = [TaskSamplesColumn.score(f"steering_{scorer[0]}", column) for column in columns]
    view = [
        TaskSamplesColumn(id="sampleId"),
        *shown,
        TaskSamplesColumn(id="input"),
        TaskSamplesColumn(id="answer"),
    ]
    return Task(
        dataset=MemoryDataset(samples),
        solver=solver,
        scorer=scorer[1],
        model=_checked_model(plan),
        config=GenerateConfig(max_tokens=max_tokens, temperature=0, max_connections=MAX_CONNECTIONS),
        fail_on_error=TOLERATED_ERRORS,
        metadata={"steering": {"format_version": FORMAT_VERSION, **about, **settings}},
        viewer=ViewerConfig(
            trust_content=False, task_samples_view=TaskSamplesView(name="Trials", columns=view)
        ),
        version=version,
    )


def _checked_model(plan: Plan) -> Model | None:
    """Check the settings against the model before any trial. Returns the default model if none was chosen."""
    # Outside an eval, Inspect would fall back on this variable's model, which may not be the one that runs.
    fallback = {name: os.environ.pop(name) for name in ["INSPECT_EVAL_MODEL"] if name in os.environ}
    try:
        model = get_model()
    except ValueError:
        # Built ahead of eval(). The provider checks each call in any case.
        return None
    finally:
        os.environ.update(fallback)
    default = None
    if str(model) == "none/none":
        model = default = get_model(f"steered/{DEFAULT_BASE}")
        logger.warning(
            "No --model was given, so this runs %s. Any -M argument is ignored without --model.", model
        )
    if isinstance(model.api, Steerable):
        model.api.check(plan.examples())
    return default
