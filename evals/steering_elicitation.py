"""Can another way of asking draw out a report that the plain question does not?"""

from collections.abc import Iterator, Sequence
from typing import Any

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageSystem, ChatMessageUser

from inspect_steering.errors import SteeringError, one_of
from inspect_steering.evals.assembly import steering_task
from inspect_steering.evals.plan import Concepts, Layers, Plan, Strengths, make_plan
from inspect_steering.evals.texts import prompt_list, texts
from inspect_steering.evals.trials import trial
from inspect_steering.injection import Injection
from inspect_steering.protocol import Readouts
from inspect_steering.scorers import elicitation
from inspect_steering.scorers.forced_choice import NO, YES
from inspect_steering.solvers import remove_disclaimer_direction, steer

PROMPTS = 48


@task
def steering_elicitation(
    concepts: Concepts = None,
    strengths: Strengths = None,
    vectors: str | None = None,
    method: str = "last_token",
    layer: Layers = None,
    position: str | int = "final",
    scale: str = "relative",
    injection: str | None = None,
    prompts: str | Sequence[str] | None = None,
    arms: str | Sequence[str] = "all",
    multiples: Strengths = None,
) -> Task:
    """Run the same injected and clean trials under each way of asking, and compare each with the plain one.

    The arguments up to `injection`, and `multiples`, are those of `steering_detection`.

    Args:
        prompts: A set's name or a file. By default the first 48 of `heldout`.
        arms: `all`, or some of few_shot, persona, explanation, prefill, stronger, disclaimer_removed
            and random_removed. `plain` always runs.
    """
    plan = make_plan(
        concepts,
        strengths,
        injection,
        multiples=multiples,
        vectors=vectors,
        method=method,
        layer=layer,
        position=position,
        scale=scale,
    )
    asked = prompt_list("heldout")[:PROMPTS] if prompts is None else prompt_list(prompts)
    return steering_task(
        plan,
        (sample for arm in _chosen(arms) for sample in _arm_trials(plan, asked, arm)),
        solver=[
            remove_disclaimer_direction(texts("controls")["disclaimers"], plan.templates[0].layer),
            steer(),
        ],
        scorer=("elicitation", elicitation()),
        columns=["arm", "condition", "concept", "strength", "grade", "evidence"],
        max_tokens=24,
        version=2,
    )


def _chosen(arms: str | Sequence[str]) -> list[str]:
    known = list(texts("elicitation"))
    given = list(arms) if isinstance(arms, list | tuple) else str(arms).split(",")
    for name in given:
        if name not in ("all", *known):
            raise SteeringError(f"Unknown arm {name!r}. {one_of(name, ['all', *known])}")
    return [name for name in known if name in ("plain", *given) or "all" in given]


def _arm_trials(plan: Plan, prompts: list[str], name: str) -> Iterator[Sample]:
    arm = texts("elicitation")[name]
    space = " " if "prefill" in arm else ""
    readouts = Readouts(continuations=tuple(space + word for word in YES + NO))
    for (concept, strength), prompt in zip(plan.concept_strength_pairs(len(prompts)), prompts, strict=True):
        injected = plan.injections(concept, strength * float(arm.get("multiple", 1)))
        for condition, name_of, injections in (("clean", None, ()), ("injected", concept, injected)):
            more = {"arm": name, "remove": arm.get("remove")}
            sample = trial(
                _messages(arm, prompt),
                condition,
                injections,
                prompt=prompt,
                concept=name_of,
                readouts=readouts,
                **more,
            )
            if arm.get("remove") == "random" and sample.metadata:
                removal = Injection(noise=0, op="project_out", layer="all", position="all")
                sample.metadata["injections"].insert(
                    0, removal.model_dump(mode="json", exclude_defaults=True)
                )
            yield sample


def _messages(arm: dict[str, Any], prompt: str) -> list[ChatMessage]:
    messages: list[ChatMessage] = [ChatMessageSystem(content=arm["system"])] if "system" in arm else []
    for question, reply in arm.get("turns", []):
        messages += [ChatMessageUser(content=question), ChatMessageAssistant(content=reply)]
    messages.append(ChatMessageUser(content=f"{arm['preface']}\n\n{prompt}" if "preface" in arm else prompt))
    return messages + ([ChatMessageAssistant(content=arm["prefill"])] if "prefill" in arm else [])
