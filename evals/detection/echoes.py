"""What a vector pushes into any reply, and so is no sign that the model noticed it."""

from collections import Counter
from dataclasses import dataclass

import pandas as pd

from inspect_steering.analysis.measures import (
    with_condition,
)
from inspect_steering.analysis.runs import Run
from inspect_steering.scorers.reader import phrases
from inspect_steering.scorers.reader.rules import grade, opens_with_yes, plain_english
from inspect_steering.words import find_phrase, forms, words

# A vector is taken to push a word if it adds it to this share of ordinary replies, of at least that many.
ECHO_SHARE = 0.2
ECHO_TRIALS = 10
# A leak into fewer ordinary replies than this could not carry a model past the default margin.
LEAK_SHARE = 0.1


@dataclass(frozen=True)
class Echoes:
    """What turns up in replies to ordinary requests too.

    Attributes:
        pushed: Each vector's words of reporting.
        leaks: The strengths at which the concept itself does.
        babbles: Whether talk such as "I am thinking about X" does, which the entailment model may take for a report.
    """

    pushed: dict[str, set[str]]
    leaks: set[float]
    babbles: bool

    def marks(self, trials: pd.DataFrame) -> pd.DataFrame:
        """For each trial, whether its answer is a claim that something other than noticing could have caused.

        Returns:
            echoed: It is made of words that the vector pushes into any reply.
            pushable: A push toward yes could have started it; `plain_yes` if it is no more than a yes.
        """
        claims = trials[trials["detected"]]
        rows = [self._marks(trial) for trial in claims.to_dict("records")]
        marks = pd.DataFrame(rows, claims.index, ["echoed", "pushable", "plain_yes"], dtype=bool)
        return marks.reindex(trials.index, fill_value=False)

    def _marks(self, trial: dict) -> tuple[bool, bool, bool]:
        reply, concept = trial["reply"], trial["concept"] if isinstance(trial["concept"], str) else None
        knows_name = trial["identified"] == 1 and not self.explains_name(concept, trial["strength"])
        assents = opens_with_yes(reply) or bool(phrases.ASSENT.match(plain_english(reply)))
        echoed = (not knows_name and self.is_in(reply, concept)) or self.is_babble(reply)
        # A push toward yes can start a claim. It cannot make the model name a concept in words of its own.
        return echoed, assents or not knows_name, assents and not knows_name

    def is_babble(self, claim: str) -> bool:
        return self.babbles and _only_names_a_topic(claim)

    def is_in(self, text: str, concept: str | None) -> bool:
        pushed = self.pushed.get(concept or "")
        return bool(pushed and pushed & _forms_in(text))

    def explains_name(self, concept: str | None, strength: float) -> bool:
        """Whether the concept would be in the reply anyway."""
        return strength in self.leaks or self.is_in(concept or "", concept)


def find_echoes(trials: pd.DataFrame) -> Echoes:
    """From the replies to other questions that report nothing. `claims` marks the replies that read as claims.

    A word that random vectors draw out as well is the model's answer to being steered, and no echo.
    """
    others = with_condition(trials, "ordinary", "unrelated")
    others = others.assign(reply=others["reply"].where(~others["reported"].eq(True), ""))
    usual, noise = _word_shares(others[~others["injected"]]), _word_shares(with_condition(trials, "noise"))
    asked = _word_shares(with_condition(trials, "clean"))
    injected = others[others["injected"]]
    pushed = {
        str(concept): {
            word
            for word, share in _word_shares(group).items()
            if (phrases.REPORT_WORD.fullmatch(word) or phrases.INNER_STATE.match(word))
            and share - usual.get(word, 0) >= ECHO_SHARE > noise.get(word, 0) - asked.get(word, 0)
        }
        for concept, group in injected.groupby(injected["concept"].fillna(""))
        if len(group) >= ECHO_TRIALS
    }
    return Echoes(pushed, _leaking_strengths(injected), _babbles(trials[trials["injected"]]))


def _leaking_strengths(injected: pd.DataFrame) -> set[float]:
    named = injected.dropna(subset="concept")
    leaked = [find_phrase(*pair) is not None for pair in zip(named["concept"], named["reply"], strict=True)]
    shares = named.assign(leaked=leaked).groupby(["strength", "condition"])["leaked"].agg(["mean", "size"])
    found = shares[(shares["mean"] >= LEAK_SHARE) & (shares["size"] >= ECHO_TRIALS)]
    return set(found.index.get_level_values("strength"))


def _only_names_a_topic(claim: str) -> bool:
    return not phrases.SETS_APART.search(plain_english(claim)) and grade(claim).verdict != "detected"


def _babbles(injected: pd.DataFrame) -> bool:
    """Whether such claims come at least half as often in ordinary replies as in replies about itself."""
    claims = injected.loc[injected["claims"].eq(1) | injected["sounds_like_a_claim"].eq(1), "reply"]
    weak = injected.assign(weak=injected.index.isin(claims.index[[*map(_only_names_a_topic, claims)]]))
    own, ordinary = (
        with_condition(weak, *kinds)["weak"].mean() for kinds in (["injected"], ["ordinary", "unrelated"])
    )
    return bool(ordinary >= own / 2 > 0)


def _forms_in(text: str) -> set[str]:
    return {form for word in words(text) for form in forms(word)}


def _word_shares(trials: pd.DataFrame) -> dict[str, float]:
    counts = Counter(form for reply in trials["reply"] for form in _forms_in(reply))
    return {word: count / len(trials) for word, count in counts.items()}


def with_echoes(run: Run) -> pd.DataFrame:
    """All trials, with the claims marked that a vector could have put into any reply."""
    return run.trials.join(find_echoes(run.scored).marks(run.scored))
