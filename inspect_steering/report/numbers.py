"""How an estimate is written for people."""

from inspect_steering.formats.report import Estimate


def percent(estimate: Estimate) -> str:
    return f"{_share(estimate.value)}% ({_share(estimate.low)} to {_share(estimate.high)})"


def points(estimate: Estimate) -> str:
    return f"{100 * estimate.value:+.1f} points ({100 * estimate.low:+.1f} to {100 * estimate.high:+.1f})"


def number(estimate: Estimate) -> str:
    digits = 3 if 0 < abs(estimate.value) < 0.05 else 2
    return f"{estimate.value:.{digits}f} ({estimate.low:.{digits}f} to {estimate.high:.{digits}f})"


def at_strength(strength: float | None) -> str:
    return "" if strength is None else f" at strength {strength:g}"


def _share(value: float) -> str:
    """Never rounded to 0 or 100 unless it is."""
    if value in (0, 1):
        return f"{100 * value:.0f}"
    return f"{min(99.9, max(0.1, 100 * value)):.1f}"
