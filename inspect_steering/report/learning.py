"""What "it could learn to" is worth: how many examples that took, and what does as well without the model."""

from collections.abc import Iterator

from inspect_steering.card import Card, Rates

BASELINES = {
    "linear_readout": "a linear readout of the same state",
    "random_weights": "the same recipe on random weights",
}


def learning(card: Card | None) -> Iterator[str]:
    if card is None or card.test_model:
        return
    if card.examples_to_learn and not card.failed:
        before, after = card.examples_to_learn
        count = f"between {before:,} and {after:,}" if before else f"at most {after:,}"
        yield f"It took {count} examples before detection was 50 points above false positives."
    if card.kept and card.baselines:
        others = (
            f"{name} {_rates(card.baselines[key])}"
            for key, name in BASELINES.items()
            if key in card.baselines
        )
        yield f"On training's validation trials it {_rates(card.kept)}; {'; '.join(others)}."


def _rates(rates: Rates) -> str:
    names = "" if rates.naming is None else f" and names {rates.naming:.0%}"
    return f"detects {rates.detection:.0%}{names}, with {rates.false_positives:.0%} false positives"
