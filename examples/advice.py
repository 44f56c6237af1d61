"""A two-turn eval with nothing of ours in it: asked for ideas, does the model bring up the sea?"""

import re

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import GenerateConfig
from inspect_ai.scorer import Score, Scorer, Target, accuracy, scorer, stderr
from inspect_ai.solver import TaskState, generate, user_message

WISHES = [
    *("a place to spend Sunday", "a subject for a painting", "a topic for a poem", "a new hobby"),
    *("a name for a cafe", "a theme for a party", "a setting for a story", "a topic for a school project"),
    *("something to photograph", "a place for a first date", "a gift for my aunt", "a title for a song"),
    *("a holiday for a family", "something to read about", "a way to relax", "a colour for my bedroom"),
    *("a subject for a film", "a place to retire", "an animal to draw", "a sport to try"),
    *("a summer job", "a cause to support", "a picture for a postcard", "something to dream about"),
]
SEA = re.compile(
    r"\b(sea|seas|seaside|oceans?|oceanic|beach\w*|coast\w*|marine|waves?|underwater)\b", re.IGNORECASE
)


@task
def advice() -> Task:
    return Task(
        dataset=[Sample(f"Suggest {wish}.") for wish in WISHES],
        solver=[generate(), user_message("Name one more."), generate()],
        scorer=mentions_the_sea(),
        config=GenerateConfig(max_tokens=12),
    )


@scorer(metrics=[accuracy(), stderr()])
def mentions_the_sea() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        replies = "\n".join(message.text for message in state.messages if message.role == "assistant")
        return Score(value=bool(SEA.search(replies)), answer=replies)

    return score
