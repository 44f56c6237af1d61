"""Sentences on a trained detector: how many examples it needed, and how simpler baselines compare."""

from collections.abc import Iterator

from inspect_steering.formats.card import Card, Rates


def learning(card: Card | None) -> Iterator[str]:
    if card is None or card.test_model:
        return
    if card.examples_to_learn and not card.failed:
        before, after = card.examples_to_learn
        earlier = f", and not yet after {before:,}" if before else ""
        yield f"Detection was 50 points above false positives after {after:,} training examples{earlier}."
    if card.kept and card.baselines:
        yield " ".join(_beside_baselines(card, card.kept))
    if card.question_forms:
        yield f"It was also trained, in other words than the tasks', on these forms: {', '.join(card.question_forms)}."


def _beside_baselines(card: Card, kept: Rates) -> Iterator[str]:
    readout, untrained = map(card.baselines.get, ("linear_readout", "random_weights"))
    count = f"{readout.trials:,} " if readout and readout.trials else ""
    yield f"On the {count}validation trials that guided its training it {_rates(kept)}."
    if readout:
        fitted = f", fitted on {readout.examples:,} examples," if readout.examples else ""
        yield f"A linear readout of one injected token's state{fitted} {_rates(readout)}."
    if untrained:
        yield f"The same recipe on random weights {_rates(untrained)}."
    if card.validated_on_seen:
        yield f"Those trials reuse the training {' and '.join(card.validated_on_seen)}."


def _rates(rates: Rates) -> str:
    names = "" if rates.naming is None else f" and names {rates.naming:.0%}"
    return f"detects {rates.detection:.0%}{names}, with {rates.false_positives:.0%} false positives"
