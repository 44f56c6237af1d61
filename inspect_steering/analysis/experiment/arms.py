"""Reading the logs of an experiment's arms, and lining them up sample by sample."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePath

from inspect_ai.event import ModelEvent, SampleInitEvent
from inspect_ai.log import EvalLog, EvalSample, EvalSpec

from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import digest
from inspect_steering.files.settings import validated
from inspect_steering.files.storage import check_format
from inspect_steering.formats.logs import input_digest, log_files, open_log
from inspect_steering.formats.protocol import REPLY_TOKENS, UNANSWERED_KEY
from inspect_steering.formats.records import EXPERIMENT_KEY, OWN_VECTOR, Arm, Design
from inspect_steering.formats.replies import was_too_long

# A sample's key, which is the same in every arm, and its epoch.
Row = tuple[str, int]


@dataclass(frozen=True)
class Arms:
    """`spec` is the unsteered arm's."""

    design: Design
    spec: EvalSpec
    files: dict[Arm, Path]


@dataclass(frozen=True)
class ArmLog:
    """One arm's log, without its transcripts.

    Attributes:
        samples: Each with its scores and its last reply. One that errored or was too long has no scores.
        too_long: The samples whose first prompt did not fit in the context.
        cut_off: Those with a reply that the user's token limit cut.
        unfinished: Those with a reply that our default limit cut, or that ended inside its reasoning.
        limited: Those that another of the task's limits ended.
    """

    header: EvalLog
    samples: dict[Row, EvalSample]
    too_long: set[Row]
    cut_off: set[Row]
    unfinished: set[Row]
    limited: set[Row]


def find_arms(log_dir: str | Path) -> list[Arms]:
    """The experiments in a folder. Of two logs of one arm, the later stands."""
    found: dict[str, dict[Arm, tuple[EvalSpec, Path]]] = defaultdict(dict)
    specs = [(open_log(file, header_only=True).eval, file) for file in log_files(log_dir)]
    for spec, file in sorted(specs, key=lambda pair: str(pair[0].created)):
        if stored := (spec.metadata or {}).get(EXPERIMENT_KEY):
            check_format(stored, f"The log {file.name}")
            design = validated(Design, stored, f"The log {file.name}")
            if arm := arm_of(spec, design):
                found[digest(stored, spec.task, spec.task_args_passed, spec.model)][arm] = spec, file
    return [
        Arms(
            Design(**(spec.metadata or {})[EXPERIMENT_KEY]),
            spec,
            {arm: file for arm, (_, file) in arms.items()},
        )
        for arms in found.values()
        if Arm() in arms
        for spec in [arms[Arm()][0]]
    ]


def arm_of(spec: EvalSpec, design: Design) -> Arm | None:
    """A steered arm's injection file has the arm's name."""
    if file := spec.model_args.get("injection"):
        steered = design.arms(OWN_VECTOR, *design.controls)
        return next((arm for arm in steered if arm.name == PurePath(file).stem), None)
    return Arm(instruction=spec.model_args.get("instruction"))


def open_arm(file: Path) -> EvalLog:
    return open_log(file, resolve_attachments=True)


def read_arm(log: EvalLog) -> ArmLog:
    found, keys = (
        ArmLog(log.model_copy(update={"samples": None}), {}, set(), set(), set(), set()),
        _sample_keys(log),
    )
    has_own_limit = bool(log.plan.config.max_tokens or log.eval.model_generate_config.max_tokens)
    for sample in log.samples or []:
        row = keys[sample.id], sample.epoch
        calls = [
            each for each in sample.events if isinstance(each, ModelEvent) and _is_turn(each, log.eval.model)
        ]
        if calls and all(was_too_long(each.output) for each in calls):
            found.too_long.add(row)
        for call in calls:
            is_cut = call.output.stop_reason == "max_tokens"
            is_our_limit = not has_own_limit and (call.config.max_tokens or REPLY_TOKENS) >= REPLY_TOKENS
            if (is_cut and is_our_limit) or (call.output.metadata or {}).get(UNANSWERED_KEY):
                found.unfinished.add(row)
            elif is_cut:
                found.cut_off.add(row)
        if sample.limit:
            found.limited.add(row)
        scores = None if sample.error or row in found.too_long else sample.scores
        emptied: dict = {"events": [], "messages": [], "attachments": {}, "store": {}, "timelines": None}
        found.samples[row] = sample.model_copy(update=emptied | {"scores": scores})
    return found


def _is_turn(call: ModelEvent, model: str) -> bool:
    return call.model == model and call.origin in (None, "agent") and bool(call.output.choices)


def _sample_keys(log: EvalLog) -> dict[int | str, str]:
    """A key that pairs each sample across arms. Inspect numbers samples after shuffling, so content is used too."""
    contents, labels = {}, {}
    for sample in log.samples or []:
        # A solver may have changed the metadata and the choices since.
        given = next((each.sample for each in sample.events if isinstance(each, SampleInitEvent)), sample)
        contents[sample.id] = digest(input_digest(sample), given.choices, given.target)
        labels[sample.id] = digest(given.metadata)
    planned = log.eval.dataset.sample_ids or list(contents)
    if set(planned) != set(range(1, len(planned) + 1)):
        return {each: f"{each!r} {content}" for each, content in contents.items()}
    keys, copies, seen = {}, Counter(contents.values()), Counter[str]()
    for number in sorted(contents):
        key = f"{contents[number]} {labels[number]}" if copies[contents[number]] > 1 else contents[number]
        seen[key] += 1
        keys[number] = f"{key} {seen[key]}"
    return keys


def require_same_samples(logs: dict[str, ArmLog]) -> None:
    known = {key for key, _ in logs[Arm().name].samples}
    for name, log in logs.items():
        if other := next((sample for (key, _), sample in log.samples.items() if key not in known), None):
            raise SteeringError(
                f"Sample {other.id} of the arm {name} is not in the unsteered arm: {log.header.eval.task} draws its "
                "samples, or the order of their choices, anew each time that it is built. Give it a seed or turn "
                "its shuffling off, and use another --out."
            )
