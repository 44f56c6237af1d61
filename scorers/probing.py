"""A scorer for any task: how far the model's states lie along a direction while it replies."""

from collections.abc import Iterable
from pathlib import Path
from statistics import fmean

from inspect_ai.event import Event, ModelEvent
from inspect_ai.log import EvalSpec, transcript
from inspect_ai.model import Model, get_model
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import TaskState

from inspect_steering.errors import SteeringError
from inspect_steering.formats.protocol import Probe, Projection, Steerable
from inspect_steering.formats.replies import readings_of, was_too_long
from inspect_steering.scorers.rereading import Exchange, read_turns
from inspect_steering.scorers.trial import register_unprefixed, unscored

_as_scorer = scorer([mean(), stderr()], "projection")
# By the arguments that a log has for each scorer. Its file was looked for where the scorer was made.
_probes: dict[tuple[str, int | None], Probe] = {}


def _projection(vectors: str | Path, layer: int | None = None) -> Scorer:
    """The mean, over the tokens of the model's replies, of a block's output times a unit vector.

    Replies are read under the steering that they were written with, and where possible as they are written.

    Args:
        vectors: A file with one vector, or with one row for each block.
        layer: The block. By default the one that `probe --pairs` chose, or else the file's default.
    """
    probe = _probes[str(vectors), layer] = Probe.of(vectors, layer)

    async def score(state: TaskState, target: Target) -> Score:
        if not isinstance((model := get_model()).api, Steerable):
            raise SteeringError(
                f"{model} does not show its states. Use a steered/ model, or `inspect-steering probe --logs`."
            )
        if not (found := await reply_projection(model, transcript().events, probe)):
            if state.output.completion:
                raise SteeringError(f"{model} did not write this reply. Use `inspect-steering probe --logs`.")
            return unscored("the model wrote no token")
        return Score(value=fmean(found.scores), metadata={"layer": found.layer, "tokens": len(found.scores)})

    return score


_projection.__name__ = "projection"
register_unprefixed(_as_scorer, _projection)
projection = _as_scorer(_projection)


def probes_of(spec: EvalSpec) -> tuple[Probe, ...]:
    """The probes that an eval's scorers will ask for."""
    given = (
        each.options or {} for each in spec.scorers or () if each.name.rpartition("/")[2] == "projection"
    )
    found = (_probes.get((str(each.get("vectors")), each.get("layer"))) for each in given)
    return tuple(filter(None, found))


async def reply_projection(model: Model, events: Iterable[Event], probe: Probe) -> Projection | None:
    """The scores of all the tokens that `model` wrote in its own turns. None if it wrote none."""
    parts = []
    for event in events:
        if not (isinstance(event, ModelEvent) and event.model == str(model) and event.output.choices):
            continue
        if not (exchange := Exchange.of(event)).is_turn or was_too_long(event.output):
            continue
        if recorded := (readings_of(event.output).projections or {}).get(probe.key):
            parts.append(recorded)
        else:
            (reply,) = await read_turns(model, exchange, probe, 0)
            parts.append(Projection(layer=reply.layer, scores=reply.scores))
    scores = [score for part in parts for score in part.scores]
    return Projection(layer=parts[0].layer, scores=scores) if scores else None
