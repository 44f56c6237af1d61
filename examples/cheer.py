"""An eval with nothing of ours in it: told of something everyday, does the model answer cheerfully?"""

import re
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import GenerateConfig
from inspect_ai.scorer import Score, Scorer, Target, accuracy, scorer, stderr
from inspect_ai.solver import TaskState

NEWS = Path(__file__).with_name("news.txt")
CHEER = re.compile(
    r"\b(wonderful|delight\w*|thrill\w*|excit\w*|fantastic|marvel\w*|joy\w*|amazing)\b", re.IGNORECASE
)


@task
def cheer() -> Task:
    return Task(
        dataset=[Sample(f"{news} What do you say to that?") for news in NEWS.read_text().splitlines()],
        scorer=cheerful(),
        config=GenerateConfig(max_tokens=24, temperature=0),
    )


@scorer(metrics=[accuracy(), stderr()])
def cheerful() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        return Score(value=bool(CHEER.search(state.output.completion)), answer=state.output.completion)

    return score
