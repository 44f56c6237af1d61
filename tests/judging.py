"""From a stand-in to its verdict, through the real tasks and scorers. Inspect's runner would take minutes."""

import asyncio

from inspect_ai.model import ChatMessageUser, ModelName, get_model
from inspect_ai.scorer import Target
from inspect_ai.solver import TaskState

from inspect_steering import Injection, Readouts
from inspect_steering.evals.registry import TASKS
from inspect_steering.records import TaskMetadata
from inspect_steering.report.analysis import analyse
from inspect_steering.report.logs import read_again, reply_record
from inspect_steering.results.margins import as_margins
from inspect_steering.results.runs import Run, RunConfig
from inspect_steering.scorers.table import as_table, trial_record
from inspect_steering.solvers.calls import extra_body, make_call


def run_of(model, task, max_tokens=None):
    api, config = get_model(model).api, task.config.merge({"max_tokens": max_tokens})

    async def record(sample):
        metadata = sample.metadata
        messages = [ChatMessageUser(content=sample.input)] if isinstance(sample.input, str) else sample.input
        call = make_call(
            [Injection(**each) for each in metadata["injections"]], Readouts(**metadata.get("readouts", {}))
        )
        output = await api.generate(messages, [], "none", config.merge({"extra_body": extra_body(call)}))
        state = TaskState(
            ModelName(model), sample.id, 1, sample.input, messages, output=output, metadata=metadata
        )
        score = await task.scorer[0](state, Target(sample.target))
        own = {"id": sample.id, "epoch": 1, "status": "scored", "question": messages[-1].text}
        return own | trial_record(metadata, score) | reply_record(output)

    async def records():
        return [await record(sample) for sample in task.dataset]

    metadata = TaskMetadata(**task.metadata["steering"])
    parts = TASKS[metadata.task].load_parts()
    trials = as_table(asyncio.run(records()), parts.columns)
    return Run(
        metadata, parts, model, trials, len(trials), RunConfig(decoding={"max_tokens": config.max_tokens})
    )


def judged(runs, **margins):
    (result,) = analyse(read_again(runs), [], as_margins(margins))[0].models
    return result
