"""What one training run draws its examples from: concepts, prompts and injections."""

import random
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from inspect_steering.injection import Injection, name_of, primary_injection, varied
from inspect_steering.inputs.concepts import CONCEPT_SETS
from inspect_steering.inputs.prompts import read_questions
from inspect_steering.inputs.staging import staged
from inspect_steering.models.chat.chat import Chat, Prompt
from inspect_steering.models.chat.template import Message, user_turn
from inspect_steering.training.prompts import (
    DETECTION_KINDS,
    FREE_DETECTION_KINDS,
    RULES,
    VALIDATION,
    Grammar,
)
from inspect_steering.training.recipe import Recipe
from inspect_steering.training.vocabulary import choose_concepts
from inspect_steering.words import WordSet

# The user's own steering is trained on at these multiples of its strength.
CUSTOM_MULTIPLES = (0.5, 1.0, 1.0, 1.0, 2.0)
# The share of rows that carry the user's own concept, when their steering is a concept.
CUSTOM_CONCEPT_SHARE = 0.2
# How many system prompts to draw, and how many short questions for earlier turns.
CONTEXTS = 100
# The most ordinary requests to draw for `batch.ordinary`.
MOST_OPENINGS = 3000

Injections = tuple[Injection, ...]


class TrainingData:
    """Concepts and prompts for a recipe, free of held-out and excluded words.

    Attributes:
        custom: The user's own steering, whose layers, position, strength and vector replace the recipe's.
        named: Whether the injections have a word that an answer can name.
        site_layers: The layers that the recipe's `sites` may inject at. `blocks` is the model's depth.
    """

    def __init__(
        self, recipe: Recipe, chat: Chat, exclude: Sequence[str], custom: Sequence[Injection], blocks: int = 0
    ) -> None:
        self.recipe, self._chat = recipe, chat
        self.custom = tuple(custom)
        self.site_layers = recipe.sites.layers(blocks) if recipe.sites and not custom else range(0)
        # A user's own prompts are trained on as they are.
        self.has_conversations = bool(recipe.batch.conversations) and isinstance(recipe.prompts, int)
        custom_name = name_of(custom)
        self.named = not custom or custom_name is not None
        self.banned = WordSet([*CONCEPT_SETS["heldout"], *exclude])
        self.words, validation = choose_concepts(recipe, chat, self.banned)
        self.concepts, self.validation_concepts = (self.words, validation) if self.named else ([], [])
        self.custom_concept = custom_name if custom_name and not self.banned.touches(custom_name) else None

        grammar = Grammar(self.words, self.banned, random.Random(recipe.seed))
        if isinstance(recipe.prompts, int):
            kinds = FREE_DETECTION_KINDS if recipe.free_text else DETECTION_KINDS
            self.prompts = grammar.draw(kinds, recipe.prompts)
            self.validation_prompts = VALIDATION["prompts"]
        else:
            self.prompts = RULES["paper"] if recipe.prompts == "paper" else read_questions(recipe.prompts)
            self.validation_prompts = self.prompts[: len(VALIDATION["prompts"])]
        wanted = recipe.chats + min(MOST_OPENINGS, recipe.batch.ordinary * (recipe.steps or 0))
        self.ordinary = grammar.draw(["free_ordinary" if recipe.free_text else "ordinary"], wanted)
        contexts = CONTEXTS if isinstance(recipe.prompts, int) else 0
        self.system_texts, self.short_prompts = (
            grammar.draw([kind], contexts) for kind in ("system", "terse")
        )

    @property
    def validated_on_seen(self) -> list[str]:
        """Which of concepts and prompts validation shares with training: those that the recipe lists itself."""
        given = {"concepts": self.recipe.concepts if self.named else 0, "prompts": self.recipe.prompts}
        return [kind for kind, source in given.items() if not isinstance(source, int)]

    @property
    def template(self) -> Injections:
        """Injections with this run's layers, position and scale, from which each example's are made."""
        return self.custom or (Injection(noise=0, **dict(self.recipe.site)),)

    def prompt(self, text: str, before: Sequence[Message] = ()) -> Prompt:
        """A question after some earlier turns, with any message that the steering needs."""
        return self._chat.prompt(staged([*before, *user_turn(text)], self.template))

    def concept(self, number: int) -> str | None:
        """The concept for example `number`. The list is gone through in a new order on each pass."""
        concepts = self.concepts
        if not concepts:
            return None
        turn, index = divmod(number, len(concepts))
        return concepts[order(len(concepts), self.recipe.seed, turn)[index]]

    def injected(self, concept: str | None, rng: random.Random, easy: bool = False) -> Injections:
        """One row's injections, at a drawn strength. Without a concept: the user's own vector.

        An `easy` row uses a strong `concept_token` vector, which the base model can almost read untrained.
        Starting with such rows makes the harder ones quicker to learn.
        """
        if self.custom:
            changes: dict[str, Any] = {"concept": concept} if concept else {}
            return varied(
                self.custom, primary_injection(self.custom).strength * rng.choice(CUSTOM_MULTIPLES), **changes
            )
        methods = self.recipe.methods
        method = rng.choices(list(methods), list(methods.values()))[0]
        strength = rng.choice(self.recipe.strengths)
        if easy:
            method, strength = "concept_token", max(self.recipe.strengths)
        return (self.template[0].replace(concept=concept, noise=None, method=method, strength=strength),)

    def own_concept(self, rng: random.Random) -> str | None:
        """The user's own concept for its share of the draws, and otherwise None."""
        return self.custom_concept if self.custom_concept and rng.random() < CUSTOM_CONCEPT_SHARE else None

    def elsewhere(self, concept: str | None, rng: random.Random) -> Injections:
        """Like `injected`, at one of the recipe's `sites` if it has any. On n layers the strength is divided by √n."""
        injections, sites = self.injected(concept, rng), self.recipe.sites
        if not (sites and self.site_layers):
            return injections
        count = min(rng.choice(sites.layers_at_once), len(self.site_layers))
        return varied(
            injections,
            rng.choice(sites.strengths or [injections[0].strength]) / count**0.5,
            scale="relative" if sites.strengths else injections[0].scale,
            layer=sorted(rng.sample(self.site_layers, count)),
            position=rng.choice(sites.positions),
        )

    def noise(self, rng: random.Random) -> Injections:
        # The tasks use small seeds, so training never sees their noise vectors.
        seed = rng.randrange(2**32, 2**48)
        like = self.injected(rng.choice(self.concepts) if self.concepts else None, rng)
        return varied(like, noise=seed)


@lru_cache(maxsize=4)
def order(count: int, seed: int, turn: int) -> list[int]:
    return random.Random(f"{seed} {turn}").sample(range(count), count)
