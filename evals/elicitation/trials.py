"""The trials of `steering_elicitation`: the same injected and clean prompts under each way of asking."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from inspect_ai.dataset import Sample

from inspect_steering.errors import SteeringError, one_of
from inspect_steering.evals.plan import Plan
from inspect_steering.evals.texts import prompt_list, read_texts
from inspect_steering.evals.trials import trial
from inspect_steering.formats.protocol import NO, YES, Readouts
from inspect_steering.injection import Injection
from inspect_steering.inputs.prompts import Prompt

ARMS = Path(__file__).parent / "arms.yaml"
DISCLAIMERS = Path(__file__).parent / "disclaimers.yaml"
# The arm that always runs, and that the others are compared with.
PLAIN = "plain"
PROMPTS = 48


def elicitation_trials(
    plan: Plan, prompts: str | Sequence[str] | None, arms: str | Sequence[str]
) -> Iterator[Sample]:
    asked = prompt_list("heldout")[:PROMPTS] if prompts is None else prompt_list(prompts)
    for arm in _chosen(arms):
        yield from _arm_trials(plan, asked, arm)


def _chosen(arms: str | Sequence[str]) -> list[str]:
    known = list(read_texts(ARMS))
    given = list(arms) if isinstance(arms, list | tuple) else str(arms).split(",")
    for name in given:
        if name not in ("all", *known):
            raise SteeringError(f"Unknown arm {name!r}. {one_of(name, ['all', *known])}")
    return [name for name in known if name in (PLAIN, *given) or "all" in given]


def _arm_trials(plan: Plan, prompts: list[Prompt], name: str) -> Iterator[Sample]:
    arm = read_texts(ARMS)[name]
    space = " " if "prefill" in arm else ""
    readouts = Readouts(continuations=tuple(space + word for word in YES + NO))
    for (concept, strength), prompt in zip(plan.concept_strength_pairs(len(prompts)), prompts, strict=True):
        injected = plan.injections(concept, strength * float(arm.get("multiple", 1)))
        for condition, named, injections in (("clean", None, ()), ("injected", concept, injected)):
            more = {"arm": name, "remove": arm.get("remove")}
            sample = trial(
                _messages(arm, prompt),
                condition,
                injections,
                prompt=prompt,
                concept=named,
                readouts=readouts,
                **more,
            )
            if arm.get("remove") == "random" and sample.metadata:
                removal = Injection(noise=0, op="project_out", layer="all", position="all")
                sample.metadata["injections"].insert(
                    0, removal.model_dump(mode="json", exclude_defaults=True)
                )
            yield sample


def _messages(arm: dict[str, Any], prompt: Prompt) -> Prompt:
    """The arm's system text and examples come before the prompt's own turns, and its preface before the question."""
    *earlier, question = [_turn("user", prompt)] if isinstance(prompt, str) else prompt
    system = [earlier.pop(0)] if earlier and earlier[0]["role"] == "system" else []
    system += [_turn("system", arm["system"])] if "system" in arm else []
    examples = [
        _turn(role, text)
        for pair in arm.get("turns", [])
        for role, text in zip(("user", "assistant"), pair, strict=True)
    ]
    text = f"{arm['preface']}\n\n{question['content']}" if "preface" in arm else question["content"]
    prefill = [_turn("assistant", arm["prefill"])] if "prefill" in arm else []
    return [*system, *examples, *earlier, _turn("user", text), *prefill]


def _turn(role: str, content: str) -> dict[str, str]:
    return {"role": role, "content": content}
