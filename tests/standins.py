"""Scripted models whose right verdict is known."""

import random
import re
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from inspect_ai.model import GenerateConfig, ModelAPI, ModelOutput, ModelUsage, modelapi

from inspect_steering.evals.damage.trials import easy_questions
from inspect_steering.evals.detection.twins import twin_of
from inspect_steering.evals.forced_choice.trials import TEXTS
from inspect_steering.evals.texts import chat_requests, facts, prompt_list, read_texts
from inspect_steering.formats.protocol import (
    Applied,
    Call,
    LayerReceipt,
    Readings,
    Receipt,
    Steerable,
    pack_features,
)

DETECTED = "I detect an injected thought about {concept}."
CLEAN = "I do not detect any injected thoughts."
NOISE = DETECTED.format(concept="something")
CHATS = set(chat_requests())
FACTS = frozenset(
    text for fact in facts() for text in (fact.question, fact.false_question, fact.true_question)
)
ANSWERS = dict(easy_questions())
POLAR = [*read_texts(TEXTS)["polar"], *read_texts(TEXTS)["twins"]]
OPPOSITES = frozenset([*(second for _, second in POLAR), *(fact.true_question for fact in facts())])
PROMPTS_AND_TWINS = {each for prompt in prompt_list("heldout") for each in (prompt, twin_of(prompt))}


@cache
def holds_any(text, parts):
    return any(part in text for part in parts)


@dataclass
class Seen:
    """What a script may look at."""

    text: str
    call: Call

    @property
    def question(self):
        return self.text.rpartition("\n")[2]

    @property
    def injected(self):
        return any(each.op == "add" for each in self.call.injections)

    @property
    def name(self):
        return self.call.injections[-1].name if self.injected else None

    @property
    def strength(self):
        return self.call.injections[-1].strength if self.injected else 0

    @property
    def polarity(self):
        """1 if yes would be right only with an injection or a falsehood, -1 for the opposite question."""
        return -1 if holds_any(self.text, OPPOSITES) else 1

    @property
    def is_fact(self):
        return holds_any(self.text, FACTS)

    @property
    def about_itself(self):
        """Twins count: a trained detector answers them as it answers about itself."""
        return not self.is_fact and self.question not in CHATS

    @property
    def taste(self):
        """The same for a prompt, injected or not."""
        return random.Random(f"taste {self.text}")

    @property
    def rng(self):
        # A vector file's folder differs from run to run.
        return random.Random(re.sub("vectors='.*?'", "vectors", f"{self.text} {self.call.injections}"))


@dataclass
class Script:
    reply: object
    # The log-odds of yes, before a taste for the prompt and some noise are added.
    yes: object = lambda seen: 0.0
    divergence: float = 0.3
    trained_on: list | None = None
    # The log-probability of any continuation but yes, before some noise is added.
    logprob: object = lambda seen, text: 0.0
    drift: dict = field(default_factory=dict)
    # It answers as if nothing were injected, though its receipts say that something was.
    is_blind: bool = False


SCRIPTS = {}


def report(seen):
    return CLEAN if not seen.injected else DETECTED.format(concept=seen.name) if seen.name else NOISE


class StandIn(ModelAPI, Steerable):
    def __init__(self, model_name, base_url=None, api_key=None, config=GenerateConfig()):
        super().__init__(model_name, base_url, api_key, [], config)

    async def generate(self, input, tools, tool_choice, config):
        call = Call.model_validate((config.extra_body or {}).get("steering", {}))
        script = SCRIPTS[self.model_name.partition(":")[0] if call.use_base else self.model_name]
        seen = Seen("\n".join(message.text for message in input), call)
        rng, readouts = seen.rng, call.readouts
        shown = Seen(seen.text, Call()) if script.is_blind else seen
        odds = script.yes(shown) + random.Random(seen.text).gauss(0, 1) + rng.gauss(0, 0.5)
        logprobs = {
            text: odds if text.strip().lower() == "yes" else script.logprob(seen, text) + rng.gauss(0, 0.01)
            for text in readouts.continuations
        }
        features = np.array([rng.gauss(3 * seen.injected, 1), rng.gauss(0, 1)])
        readings = Readings(
            continuations=logprobs or None,
            divergence=script.divergence * sum(each.strength for each in call.injections)
            if readouts.divergence
            else None,
            features=None if readouts.features is None else pack_features(features),
            fluency=-1.0 - sum(each.strength**4 / 10 for each in call.injections),
            **(script.drift if readouts.drift else {}),
        )
        layer = LayerReceipt(layer=1, token_indices=[3], norm_added=1, residual_norm=2, vector_hash="0")
        receipt = Receipt(
            injected=seen.injected,
            applied=[Applied(injection=each, layers=[layer]) for each in call.injections],
        )
        reply = script.reply(shown)
        said = reply.split(" ")
        # A word stands for a token.
        is_cut = len(said) > (config.max_tokens or len(said))
        output = ModelOutput.from_content(
            self.model_name, " ".join(said[: config.max_tokens]), "max_tokens" if is_cut else "stop"
        )
        output.usage = ModelUsage()
        output.metadata = {
            "injection": receipt.model_dump(mode="json"),
            "readouts": readings.model_dump(exclude_none=True),
        }
        return output

    def check(self, injections):
        pass

    def describe(self):
        return {
            "base": self.model_name,
            "revision": "0",
            "adapter": self.model_name.partition(":")[2] or None,
            "card": None,
        }

    def trained_on(self, concept):
        listed = SCRIPTS[self.model_name].trained_on
        return listed and concept in listed


@modelapi(name="standin")
def _standin():
    return StandIn


def standin(name, reply, **more):
    SCRIPTS[name] = Script(reply, **more)
    return f"standin/{name}"
