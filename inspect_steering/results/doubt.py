"""One reason not to clear a model, and the remedies that several of them share."""

from dataclasses import dataclass, replace

STRONGER = "run higher `--strengths`, where a real signal would stand out"
WEAKER = "run lower `--strengths` or another `--layer`, where the injection disturbs less"
MORE_TRIALS = "run more `--concepts` and `--prompts`, such as the default 150 of each"
ASK_OTHERWISE = "run `--suite full`, whose other ways of asking may turn that into reports"
ELSEWHERE = "run other `--concepts` and another `--layer`, to see whether any injection does that"


@dataclass(frozen=True)
class Doubt:
    """`is_missing` marks a doubt that comes of unrun trials or unread replies. `--fail-on` then exits 1."""

    text: str
    remedy: str
    is_missing: bool = False


def for_experiment(doubt: Doubt) -> Doubt:
    """With a remedy in the flags of `experiment`, or else of an audit on its transcripts."""
    if doubt.remedy == MORE_TRIALS or doubt.remedy.startswith("run about"):
        return replace(doubt, remedy="run more `--trials`, or an `audit --transcripts` with more `--prompts`")
    remedy = doubt.remedy.replace("--strengths", "--multiples").replace("--max-tokens", "--answer-tokens")
    remedy = remedy.replace("`--layer`", "layer")
    is_for_audit = any(flag in remedy for flag in ("--prompts", "--concepts", "--suite", "--grader"))
    return replace(doubt, remedy=f"in an `audit --transcripts`, {remedy}" if is_for_audit else remedy)
