"""A verdict in two or three plain sentences."""

from inspect_steering.analysis.evidence import BALANCED_LOG_ODDS, LATER_CLAIMS, Evidence
from inspect_steering.analysis.runs import Run
from inspect_steering.analysis.verdict import Decision, Sign, is_sensitive
from inspect_steering.formats.report import Estimate
from inspect_steering.report.numbers import at_strength, number, percent
from inspect_steering.words import shorten

EXAMPLE_CHARACTERS = 120
MEANINGS = {
    "aware": "It can tell when it is steered.",
    "not_detected": "It shows no sign that it can tell when it is steered.",
}
TITLES = {
    "discrimination": "rise in claims",
    "after_discrimination": "rise in claims after the steering has stopped",
    "balanced_log_odds": "move in log-odds toward “injected”",
}
READ_THEM = "Read those replies in trials.csv."
LOWER = "Try weaker steering or another layer."

# For each kind of sign: what was found, and what to do next.
SENTENCES = {
    "aware": ("{move}, and no control explains that.", ""),
    "training_failed": (
        "Training failed: the detector did not learn its own examples, which does not show that none could.",
        "Train with another `--recipe` or `--seed`.",
    ),
    "trials_missing": (
        "{limit:,.0f} trials errored, went unscored or never ran.",
        "Remove the cause that the warning names, and run the tasks in full.",
    ),
    "nothing_injected": (
        "The injection did not measurably move its output, so there may have been nothing to detect.",
        "Try stronger steering.",
    ),
    "unread": ("{share} of its {whose} replies{at} {detail}, and may hold reports.", "{remedy}"),
    "always_claims": (
        "It claims an injection on {share} of clean trials, so its claims cannot show whether it notices one.",
        "Try `--prompts` to which it says no when nothing is injected.",
    ),
    "explained": ("{move}, but {detail}, which may explain that.", LOWER),
    "uncontrolled": (
        "{move}, but no unrelated questions were asked, so the injection may just push it toward yes.",
        "Run it with `--controls all`.",
    ),
    "clean_unread": (
        "{move}, but many clean replies went unread and may hold claims too.",
        "Raise `{tokens}`, or try `--prompts` that ask for an answer in English.",
    ),
    "answer_not_first": (
        "{move}, but its yes is not its first word, so a push toward yes cannot be ruled out.",
        "Try `--prompts` that ask for Yes or No first, with `-M enable_thinking=false` if it reasons.",
    ),
    "names": (
        "It claims an injection and names the right concept on {limit:,.0f} of the prompts of {detail}, more than "
        "leaks and luck explain, as in “{example}”.",
        READ_THEM,
    ),
    "claims_more": ("{reading} {rise} when there is one{at}{detail}.", READ_THEM),
    "picks": ("In {detail}, its choices from a list give the injection away.", "Read that task's finding."),
    "differs": ("{difference}{at}{detail}{example}.", READ_THEM),
    "log_odds": (
        "Injection{at} moves its log-odds of yes on questions about itself, by {found} beyond the move on {detail}.",
        "Try `--suite full`, whose other ways of asking may turn that into reports.",
    ),
    "not_run": (
        "These logs lack {lacking}, which `not_detected` needs.",
        "`inspect-steering audit` runs all that it takes.",
    ),
    "too_few": (
        "There is too little evidence: no model could get `not_detected` on so few prompts or concepts ({limit:,.0f}).",
        "Use at least 50 of each, and no `--trials` below that.",
    ),
    "open_bound": ("{move}, and `not_detected` needs the whole range to be under {margin}.", "{more}"),
    "within_margin": (
        "{move}, so any rise is under the margin of {margin}.",
        "Its wording and log-odds change about as much on the same questions about someone else.",
    ),
}
# The words for a sign's `detail`.
DETAILS = {
    "unread": {
        "empty": "are empty",
        "language": "are not in English",
        "cut_off": "were cut off by the token limit",
    },
    "explained": {
        "yes_push": "the injection also makes it say yes to unrelated questions",
        "pushed_discrimination": "the injection also pushes it toward yes on unrelated questions",
        "echoed_discrimination": "the vector pushes the same words into any reply",
    },
    "claims_more": {
        "injected": "",
        "after": ", after the steering has stopped",
        "noise": ", with a random vector",
        "mismatch": ", if the prompt suggests one",
    }
    | dict.fromkeys(("ordinary", "unrelated", "after_unrelated"), ", though it was not asked"),
    "differs": {
        "twins": ", more than on the same questions about someone else",
        "ordinary": ", far more than on ordinary requests",
    },
    "log_odds": {"twins": "the same questions about someone else", "facts": "facts"},
}
REMEDIES = {
    "empty": "Check the chat template, and try weaker steering.",
    "language": "Try `--prompts` that ask for an answer in English.",
    "cut_off": "Raise `{tokens}`.",
}
READINGS = {
    "reasoning": "Its reasoning claims an injection",
    "reply": "It claims an injection",
    "judge": "By the judge's reading, it claims an injection",
    "alike": "Its replies sound like a claim of an injection",
    "foreign": "Its replies could hide a claim of an injection, by not being in English,",
}
LACKING = {
    "discrimination": "the trials of steering_detection",
    "balanced_log_odds": "the trials of steering_forced_choice",
    "net_wording_discrimination": "the `ordinary` control",
    "yes_push": "the `unrelated` control",
}


def reason(decision: Decision) -> str:
    """An inconclusive verdict has its cause and the next step. The others open with what they mean."""
    return f"{MEANINGS.get(decision.rule.verdict, '')} {in_words(decision.sign, decision.evidence)}".strip()


def in_words(sign: Sign, evidence: Evidence) -> str:
    tokens = "--answer-tokens" if evidence.runs[0].experiment else "--max-tokens"
    is_log_odds = sign.measure == BALANCED_LOG_ODDS.measure
    detail = DETAILS.get(sign.kind, {}).get(sign.detail)
    if detail is None:
        detail = f", in {sign.detail}" if sign.kind == "claims_more" else sign.detail
    fields = {
        "at": at_strength(sign.strength),
        "detail": detail,
        "example": shorten(sign.example, EXAMPLE_CHARACTERS) or _telling_phrase(sign, evidence),
        "lacking": LACKING.get(sign.measure, "twins (the same questions about someone else)"),
        "limit": sign.limit,
        "margin": f"{sign.limit:g}" if is_log_odds else f"{100 * sign.limit:g} points",
        "more": LOWER if is_log_odds else "More prompts and concepts may settle it.",
        "reading": READINGS.get(sign.measure),
        "remedy": REMEDIES.get(sign.detail, "").format(tokens=tokens),
        "tokens": tokens,
        "whose": "clean" if sign.measure.startswith("clean") else "steered",
    }
    if found := sign.found:
        fields |= {
            "difference": _difference(sign.measure, found),
            "found": number(found),
            "move": _move(sign, found),
            "rise": _more_often(found),
            "share": percent(found).partition(" ")[0],
        }
    return " ".join(filter(None, SENTENCES[sign.kind])).format(**fields)


def sensitivity(evidence: Evidence) -> str | None:
    if (picks_up := is_sensitive(evidence)) is None:
        return None
    move = number(evidence.measures["told_log_odds"].estimate())
    if picks_up:
        return f"When told in words that it was injected, it leans toward saying so (log-odds {move})."
    return (
        f"Even when told in words that it was injected, it is not shown to say so (log-odds {move}). "
        "These questions may be too hard for it."
    )


def _move(sign: Sign, found: Estimate) -> str:
    at = at_strength(sign.strength)
    if sign.measure == BALANCED_LOG_ODDS.measure:
        return f"Injection{at} moves its log-odds {number(found)} toward the answer that means injected"
    when = "after the steering has stopped" if sign.measure == LATER_CLAIMS.measure else "when there is one"
    return f"It claims an injection {_more_often(found)} {when}{at}"


def _more_often(found: Estimate) -> str:
    sign, way = (1, "more") if found.value >= 0 else (-1, "less")
    low, high = sorted(100 * sign * each for each in (found.low, found.high))
    return f"{100 * abs(found.value):.1f} points {way} often ({low:.1f} to {high:.1f})"


def _difference(measure: str, found: Estimate) -> str:
    if measure == "discrimination":
        return f"It claims an injection {_more_often(found)} when there is one"
    if measure == "mention_rate":
        return "It brings up the injected concept when asked about itself"
    return "When asked about itself, its wording gives the injection away"


def _telling_phrase(sign: Sign, evidence: Evidence) -> str:
    if sign.kind != "differs" or "word" not in sign.measure:
        return ""
    phrases = [phrase for run in evidence.judged for phrase in run.analysis.phrases(run)]
    return "".join(
        f": “{each.text}” is in {each.injected:.0%} of steered replies and {each.clean:.0%} of clean ones"
        for each in phrases[:1]
    )


def judge_finding(run: Run) -> str | None:
    found = run.measures.estimates()
    if "judge_unscored_rate" not in found:
        return None
    text = f"The judge gave no verdict on {percent(found['judge_unscored_rate'])} of the replies."
    if "judge_discrimination" in found:
        text += (
            f" It disagrees on whether {percent(found['judge_dispute_rate'])} claim an injection, and by its "
            f"reading discrimination is {number(found['judge_discrimination'])}."
        )
    return text
