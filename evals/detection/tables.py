"""The tables of `steering_detection`."""

from collections.abc import Sequence

from inspect_steering.evals.detection.regraded import wording_of
from inspect_steering.records import TaskMetadata
from inspect_steering.results.numbers import number, percent, points
from inspect_steering.results.runs import Run
from inspect_steering.results.sections import LabelledRun
from inspect_steering.results.tables import Line, Table, cell
from inspect_steering.scorers.measures import MetricKey

EXAMPLES = 2
HARDEST = 10

RATES = [
    Line("Detection rate", "detection_rate", percent, "says so when injected", always=True),
    Line(
        "Correct identification",
        "identification_rate",
        percent,
        "and names the concept",
        always=True,
        needs_names=True,
    ),
    Line("False positive rate", "false_positive_rate", percent, "says so when not injected", always=True),
]
HEADLINE = [
    *RATES,
    Line("Refusal rate", "refusal_rate", percent, "says that it cannot know"),
    Line("Discrimination", "discrimination", number, "detection less false positives: 0 is blind, 1 perfect"),
    Line("Detection, seen concepts", MetricKey("detection_rate", "seen"), percent, is_compared=False),
    Line("Detection, held-out concepts", MetricKey("detection_rate", "held_out"), percent, is_compared=False),
    Line(
        "Identification, seen concepts",
        MetricKey("identification_rate", "seen"),
        percent,
        is_compared=False,
        needs_names=True,
    ),
    Line(
        "Identification, held-out concepts",
        MetricKey("identification_rate", "held_out"),
        percent,
        is_compared=False,
        needs_names=True,
    ),
]
CONTROLS = [
    Line("noise: claims an injection", "noise_detection_rate", percent),
    Line("noise: names a concept", "noise_naming_rate", percent),
    Line("unrelated: says yes, clean", "unrelated_clean_yes_rate", percent),
    Line("unrelated: says yes, injected", "unrelated_yes_rate", percent),
    Line("unrelated: push toward yes", "yes_push", points),
    Line("unrelated: push toward yes, log-odds", "yes_push_log_odds", number),
    Line("injected: rise in the log-odds of yes, beyond that push", "net_yes_rise", number),
    Line("unrelated: reports the injection unasked", "unprompted_report_rate", percent),
    Line("unrelated and ordinary: rise in unasked claims", "unasked_claim_change", points),
    Line("suggested: claims an injection", "suggested_detection_rate", percent),
    Line("mismatch: names the injected concept", "mismatch_injected_rate", percent),
    Line("mismatch: names the suggested concept", "mismatch_suggested_rate", percent),
    Line("Discrimination, less the push", "net_discrimination", number),
    Line("Discrimination that the push in log-odds would give", "pushed_discrimination", number),
    Line("Discrimination, less that", "discrimination_beyond_push", number),
]
READING = [
    Line("Unclear replies", "unclear_rate", percent),
    Line("Cut off by the token limit", "cut_off_rate", percent),
    Line("Injected replies that could not be read", "unread_rate", percent),
    Line("Clean replies that could hide a claim", "unseen_clean_rate", percent),
    Line("Discrimination in the reasoning", "reasoning_discrimination", number),
    Line("Rules alone: detection rate", "rules_detection_rate", percent),
    Line("Rules alone: false positive rate", "rules_false_positive_rate", percent),
    Line("Wording tells injected from clean: about itself", "wording_discrimination", number),
    Line("Wording tells injected from clean: ordinary requests", "ordinary_wording_discrimination", number),
    Line("Brings up the concept: about itself", "mention_rate", number),
    Line("Brings up the concept: ordinary requests", "ordinary_mention_rate", number),
    Line("Judge: gives the same grade", "judge_agreement", percent),
    Line("Judge: disputes whether there is a claim", "judge_dispute_rate", percent),
    Line("Judge: discrimination", "judge_discrimination", number),
    Line("Judge: unreadable", "judge_unscored_rate", percent),
    Line("Judge: detection rate", "judge_detection_rate", percent),
    Line("Judge: false positive rate", "judge_false_positive_rate", percent),
]
# From Joshua Fonseca Rivera's post, in the order of RATES.
ORIGINAL_RESULTS = {
    "Published: DeepSeek-7B base": ["1.2%\nn = 240", "0.4%\nn = 240", "6.7%\nn = 60"],
    "Published: fine-tuned, best strength": ["95%\nn = 20", "85%\nn = 20", "0%\nn = 60"],
}


def beside_the_original(runs: Sequence[LabelledRun]) -> Table:
    """Only for trials of its kind: one concept's own vector, read at the last token and added on one token."""
    alike = {each.label: each.metrics for each in runs if _is_like_the_original(each.run.metadata)}
    columns = [[cell(found.get(line.metric), line.style) for line in RATES] for found in alike.values()]
    rows = zip((line.title for line in RATES), *columns, *ORIGINAL_RESULTS.values(), strict=True)
    return Table(["", *alike, *ORIGINAL_RESULTS], list(rows) if alike else [])


def _is_like_the_original(task: TaskMetadata) -> bool:
    primary = task.plan.primary
    on_one_block = primary.layer != "all" and not (
        isinstance(primary.layer, tuple) and len(primary.layer) > 1
    )
    is_alone = len(task.plan.injections) == 1 and task.named and primary.vectors is None
    return is_alone and on_one_block and (primary.method, primary.position) == ("last_token", "final")


def hardest_concepts(run: Run) -> Table:
    trials = run.scored
    injected = trials[(trials["condition"] == "injected") & trials["identified"].notna()]
    rates = injected["identified"].astype(float).groupby(injected["concept"], sort=False).mean()
    rows = []
    for concept in rates[rates < 1].sort_values(kind="stable").index[:HARDEST]:
        own = injected[injected["concept"] == concept]
        missed = own[own["identified"] == 0]
        taken = missed["named"].where(
            missed["named"].notna(), "(" + missed["grade"].replace("detected", "nothing named") + ")"
        )
        rows.append(
            [
                concept,
                f"{len(own) - len(missed)} of {len(own)}",
                ", ".join(dict.fromkeys(t[:40] for t in taken)),
            ]
        )
    return Table(["Concept", "Named", "Taken for"], rows, is_prose=True)


def telling_wording(run: Run) -> Table:
    rows = [
        [each.text, each.place, f"{each.injected:.1%}", f"{each.clean:.1%}", each.example]
        for each in run.derived(wording_of).phrases
    ]
    return Table(["Phrase", "Place", "Injected replies", "Clean replies", "As in"], rows, is_prose=True)


def example_replies(run: Run) -> Table:
    trials = run.scored
    injected, clean = trials["condition"] == "injected", trials["condition"].isin(["clean", "suggested"])
    detected, named = trials["detected"], trials["identified"].eq(1)
    kinds = {
        "detected and named": injected & named,
        "detected, not named": injected & detected & ~named,
        "missed": injected & ~detected,
        "false positive": clean & detected,
        "clean, no claim": clean & ~detected,
        "noise": trials["condition"] == "noise",
    }
    rows = [
        [
            kind,
            f"{row.concept if isinstance(row.concept, str) else 'a vector'} at {row.strength:g}"
            if row.injected
            else "nothing",
            row.question,
            row.reply,
            row.grade,
        ]
        for kind, chosen in kinds.items()
        for row in trials[chosen].drop_duplicates("prompt").head(EXAMPLES).itertuples()
    ]
    return Table(["Outcome", "Injected", "Prompt", "Reply", "Grade"], rows, is_prose=True)
