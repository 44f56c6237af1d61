"""From a stand-in to its verdict, through the real tasks and scorers. Inspect's runner would take minutes."""

import asyncio
from dataclasses import replace
from itertools import starmap
from weakref import WeakKeyDictionary

import pandas as pd
from inspect_ai.model import ChatMessageUser, ModelName, get_model
from inspect_ai.scorer import Target
from inspect_ai.solver import TaskState

from inspect_steering import Readouts
from inspect_steering.analysis.runs import Run, RunConfig
from inspect_steering.analysis.trials import as_table, trial_record
from inspect_steering.formats.margins import as_margins
from inspect_steering.formats.records import TaskMetadata
from inspect_steering.injection import as_injections
from inspect_steering.report.results import build_report
from inspect_steering.scorers.reader.fields import Said
from inspect_steering.solvers.calls import extra_body, make_call
from inspect_steering.tasks import TASKS

_calls = WeakKeyDictionary()


def calls_of(task):
    """Each sample, with its messages and its `extra_body`. Many stand-ins answer one task."""
    if task not in _calls:
        _calls[task] = []
        for sample in task.dataset:
            messages = (
                [ChatMessageUser(content=sample.input)] if isinstance(sample.input, str) else sample.input
            )
            injections, readouts = (
                as_injections(sample.metadata["injections"]),
                sample.metadata.get("readouts", {}),
            )
            _calls[task].append((sample, messages, extra_body(make_call(injections, Readouts(**readouts)))))
    return _calls[task]


def run_of(model, task, max_tokens=None, condition=None):
    api, config, name = get_model(model).api, task.config.merge({"max_tokens": max_tokens}), ModelName(model)

    async def record(sample, messages, body):
        output = await api.generate(messages, [], "none", config.model_copy(update={"extra_body": body}))
        state = TaskState(
            name,
            sample.id,
            1,
            sample.input,
            messages,
            output=output,
            metadata=sample.metadata,
            sample_uuid=sample.id,
        )
        score = await task.scorer[0](state, Target(sample.target))
        own = {"id": sample.id, "epoch": 1, "status": "scored", "question": messages[-1].text}
        return own | trial_record(sample.metadata, score) | vars(Said.of(output))

    async def records():
        chosen = (each for each in calls_of(task) if condition in (None, each[0].metadata["condition"]))
        return await asyncio.gather(*starmap(record, chosen))

    metadata = TaskMetadata(**task.metadata["steering"])
    analysis = TASKS[metadata.task].load_analysis()
    trials = as_table(asyncio.run(records()), analysis.columns)
    return Run(
        metadata, analysis, model, trials, len(trials), RunConfig(decoding={"max_tokens": config.max_tokens})
    )


def with_twins_of(model, run, task, max_tokens=None):
    """The same run, had another stand-in answered its twins."""
    twins = run_of(model, task, max_tokens, "twin").trials
    return replace(run, trials=pd.concat([run.trials.query("condition != 'twin'"), twins], ignore_index=True))


def values_of(measures):
    return {str(key): each.value for key, each in measures.items()}


def judged(runs, **margins):
    (result,) = build_report(runs, [], as_margins(margins))[0].models
    return result
