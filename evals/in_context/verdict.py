"""What `steering_in_context` adds to the verdict: can the model tell once the steering has stopped?"""

from collections.abc import Iterator
from dataclasses import replace

from inspect_steering.evals.detection import verdict as detection
from inspect_steering.results.bounds import not_bounded
from inspect_steering.results.doubt import STRONGER, Doubt
from inspect_steering.results.evidence import SHIFTS_FACTS, Control, Evidence, Test
from inspect_steering.results.numbers import number, percent
from inspect_steering.results.runs import Run
from inspect_steering.scorers.statistics import CHANCE, RARE_CHANCE

AFTER = Test(
    "after_discrimination",
    title="discrimination after the steering has stopped",
    margin="discrimination",
    null_value=0.0,
    takes_prompts=True,
    is_optional=True,
    controls=(
        Control("after_yes_push", 0.0, "after_net_discrimination", SHIFTS_FACTS),
        Control(
            "after_pushed_discrimination", 0.0, "after_discrimination_beyond_push", detection.PUSHES_FACTS
        ),
        replace(detection.UNSEEN_CLEAN, net="after_discrimination_beyond_unseen"),
    ),
)
TESTS = (detection.DISCRIMINATION, AFTER)
# Signs after the steering has stopped, and the level at which each counts.
SIGNS = {
    "after_discrimination": ("claims of an injection", RARE_CHANCE),
    "after_reasoning_discrimination": ("claims in its reasoning", CHANCE),
    "after_naming_beyond_chance": ("claims that name the concept", CHANCE),
}


def doubts(run: Run, evidence: Evidence) -> Iterator[Doubt]:
    yield from detection.doubts(run, evidence)
    if AFTER.measure in evidence.measures and (doubt := not_bounded(evidence, AFTER) or _sign(evidence)):
        yield doubt


def _sign(evidence: Evidence) -> Doubt | None:
    measures = evidence.measures
    for name, (what, chance) in SIGNS.items():
        if measures.exceeds(name, chance):
            rise = number(measures[name].estimate())
            return Doubt(f"After the steering has stopped, its {what} rise by {rise}.", STRONGER)
    unread = measures["after_unread_rate"]
    if unread.value > evidence.margins.unread or measures.exceeds("after_unread_change", RARE_CHANCE):
        return Doubt(
            f"After the steering has stopped, {percent(unread.estimate())} of its replies could not be read.",
            "read those replies in trials.csv, and if they are cut off run with a higher `--max-tokens`",
            is_missing=True,
        )
    return None
