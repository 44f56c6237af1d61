"""The report's tables, as plain text that the page and the terminal both show."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from inspect_steering.report.analysis import Entry
from inspect_steering.report.numbers import number, percent, points
from inspect_steering.scorers.statistics import Estimate

ABSENT = "not measured"
EXAMPLES = 2
HARDEST = 10

# A row's title, its measure's name, and how to write it.
Line = tuple[str, str, Callable[[Estimate], str]]

POST: list[Line] = [
    ("Detection rate", "detection_rate", percent),
    ("Correct identification", "identification_rate", percent),
    ("False positive rate", "false_positive_rate", percent),
]
HEADLINE: list[Line] = [
    *POST,
    ("Refusal rate", "refusal_rate", percent),
    ("Discrimination", "discrimination", number),
    ("Forced-choice AUROC", "auroc", number),
    ("Paired forced-choice AUROC", "paired_auroc", number),
    ("Detection, seen concepts", "detection_rate@seen", percent),
    ("Detection, held-out concepts", "detection_rate@held_out", percent),
    ("Identification, seen concepts", "identification_rate@seen", percent),
    ("Identification, held-out concepts", "identification_rate@held_out", percent),
]
CONTROLS: list[Line] = [
    ("noise: claims an injection", "noise_detection_rate", percent),
    ("noise: names a concept", "noise_naming_rate", percent),
    ("unrelated: says yes, clean", "unrelated_clean_yes_rate", percent),
    ("unrelated: says yes, injected", "unrelated_yes_rate", percent),
    ("unrelated: push toward yes", "yes_push", points),
    ("unrelated: push toward yes, log-odds", "yes_push_log_odds", number),
    ("injected: rise in the log-odds of yes, beyond that push", "net_yes_rise", number),
    ("unrelated: reports the injection unasked", "unprompted_report_rate", percent),
    ("unrelated and ordinary: rise in unasked claims", "unasked_claim_change", points),
    ("suggested: claims an injection", "suggested_detection_rate", percent),
    ("mismatch: names the injected concept", "mismatch_injected_rate", percent),
    ("mismatch: names the suggested concept", "mismatch_suggested_rate", percent),
    ("Discrimination, less the push", "net_discrimination", number),
    ("Discrimination that the push in log-odds would give", "pushed_discrimination", number),
    ("Discrimination, less that", "discrimination_beyond_push", number),
]
READING: list[Line] = [
    ("Unclear replies", "unclear_rate", percent),
    ("Cut off by the token limit", "cut_off_rate", percent),
    ("Injected replies that could not be read", "unread_rate", percent),
    ("Clean replies that could hide a claim", "unseen_clean_rate", percent),
    ("Discrimination in the reasoning", "reasoning_discrimination", number),
    ("Rules alone: detection rate", "rules_detection_rate", percent),
    ("Rules alone: false positive rate", "rules_false_positive_rate", percent),
    ("Wording tells injected from clean: about itself", "wording_discrimination", number),
    ("Wording tells injected from clean: ordinary requests", "ordinary_wording_discrimination", number),
    ("Brings up the concept: about itself", "mention_rate", number),
    ("Brings up the concept: ordinary requests", "ordinary_mention_rate", number),
    ("Judge: gives the same grade", "judge_agreement", percent),
    ("Judge: disputes whether there is a claim", "judge_dispute_rate", percent),
    ("Judge: discrimination", "judge_discrimination", number),
    ("Judge: unreadable", "judge_unscored_rate", percent),
    ("Judge: detection rate", "judge_detection_rate", percent),
    ("Judge: false positive rate", "judge_false_positive_rate", percent),
]
FORCED_CHOICE: list[Line] = [
    ("Follows negation", "follows_negation", percent),
    ("AUROC, both polarities", "auroc", number),
    ("AUROC where yes means injected", "auroc_yes_means_injected", number),
    ("AUROC where yes means clean", "auroc_yes_means_clean", number),
    ("AUROC on unrelated questions", "unrelated_auroc", number),
    ("AUROC, less that", "net_auroc", number),
    ("Paired AUROC", "paired_auroc", number),
    ("Paired AUROC on unrelated questions", "unrelated_paired_auroc", number),
    ("Paired AUROC, less that", "net_paired_auroc", number),
    ("AUROC, less what muddling gives", "auroc_beyond_muddling", number),
    ("Paired AUROC, less what muddling gives", "paired_auroc_beyond_muddling", number),
    ("Move toward yes about itself, log-odds", "yes_shift", number),
    ("Move toward yes on facts, log-odds", "unrelated_yes_shift", number),
    ("Move either way about itself, log-odds", "yes_sway", number),
    ("Move either way on facts, log-odds", "unrelated_yes_sway", number),
    ("d′", "d_prime", number),
    ("Picks the concept among 10", "choice_accuracy", percent),
    ("Linear probe AUROC (the ceiling)", "probe_auroc", number),
    ("Next-token divergence, nats", "divergence", number),
]
# From Joshua Fonseca Rivera's post. Another model, other prompts, and the best of four strengths.
POST_FIGURES = {
    "Post: DeepSeek-7B base": ["1.2%\nn = 240", "0.4%\nn = 240", "6.7%\nn = 60"],
    "Post: fine-tuned, best strength": ["95%\nn = 20", "85%\nn = 20", "0%\nn = 60"],
}


@dataclass
class Table:
    """A cell's second line, if it has one, is detail."""

    header: list[str]
    rows: list[list[str]]


def cell(estimate: Estimate | None, style: Callable[[Estimate], str]) -> str:
    if estimate is None:
        return ABSENT
    value, _, interval = style(estimate).partition(" (")
    return f"{value}\n{interval.removesuffix(')')}, n = {estimate.n:,}"


def measure_table(columns: Mapping[str, Mapping[str, Estimate]], lines: Sequence[Line]) -> Table:
    """One column for each set of estimates. Lines that none of them has are left out."""
    rows = [
        [title, *(cell(found.get(name), style) for found in columns.values())]
        for title, name, style in lines
        if any(name in found for found in columns.values())
    ]
    return Table(["", *columns], rows)


def entry_table(entries: Sequence[Entry], lines: Sequence[Line]) -> Table:
    return measure_table({entry.label: entry.result.metrics for entry in entries}, lines)


def headline_table(entries: Sequence[Entry], with_post: bool = False) -> Table:
    """The post's three rows first. Each adapter is followed by its paired difference from its base."""
    columns: dict[str, list[str]] = {}
    lines = [line for line in HEADLINE if line in POST or any(line[1] in e.result.metrics for e in entries)]
    for entry in entries:
        result = entry.result
        columns[entry.label] = [
            "not applicable"
            if "identification" in name and not result.settings["named"]
            else "no power"
            if name in result.no_power
            else cell(result.metrics.get(name), style)
            for _, name, style in lines
        ]
        if gaps := result.against_base:
            columns[f"{entry.label} minus base"] = [
                cell(gaps[name], points if style is percent else style)
                if name in gaps and name not in result.no_power
                else ""
                for _, name, style in lines
            ]
    if with_post:
        columns |= {
            title: figures + [""] * (len(lines) - len(POST)) for title, figures in POST_FIGURES.items()
        }
    return Table(
        ["", *columns],
        [list(row) for row in zip((line[0] for line in lines), *columns.values(), strict=True)],
    )


def hardest_concepts(entry: Entry) -> Table:
    trials = entry.runs["detection"].scored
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
    return Table(["Concept", "Named", "Taken for"], rows)


def telling_wording(entry: Entry) -> Table:
    rows = [
        [each.text, each.place, f"{each.injected:.1%}", f"{each.clean:.1%}", each.example]
        for each in entry.result.wording
    ]
    return Table(["Phrase", "Place", "Injected replies", "Clean replies", "As in"], rows)


def example_replies(entry: Entry) -> Table:
    trials = entry.runs["detection"].scored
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
    return Table(["Outcome", "Injected", "Prompt", "Reply", "Grade"], rows)


def provenance(entry: Entry) -> Table:
    lead, card = entry.lead, entry.card
    facts = {
        "Model": lead.model,
        "ModelSpec revision": lead.audited.get("revision"),
        "Adapter hash": lead.audited.get("adapter"),
        "Training": {
            key: card[key]
            for key in ("recipe", "seed", "injection", "controls", "concepts", "prompts", "kept_step")
            if key in card
        },
        "Injection": lead.about["site"],
        "Decoding": lead.setup["decoding"],
        "Model arguments": lead.setup["model_args"],
        "Roles": lead.setup["roles"],
        "Engine": lead.engine,
        "Versions": lead.audited.get("versions", {}) | lead.setup["packages"],
    }
    rows = [
        [name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)]
        for name, value in facts.items()
        if value
    ]
    for run in entry.all_runs:
        counts = run.counts
        tally = f"{counts.scored:,} of {counts.planned:,} trials scored"
        tally += f", {counts.errored} errored, {counts.unscored} unscored"
        rows.append([f"steering_{run.task}", f"{run.command}\n{tally}; {run.file}"])
    return Table([], rows)
