"""Auditing several models at once."""

from pathlib import Path

import pytest

from inspect_steering import SteeringError
from inspect_steering.report import read_report, write_report
from tests.models import save_tiny_model


def test_an_audit_of_several_models_compares_them_with_the_first(cli, tiny, adapter, tmp_path):
    later = [save_tiny_model(tmp_path / f"step-{step}", seed=step) for step in (1000, 200)]
    flags = [
        "--trials",
        2,
        "--strengths",
        1,
        "--max-tokens",
        2,
        "--controls",
        "clean",
        "--fail-on",
        "increase",
    ]
    code, printed = cli(
        "audit",
        "--model",
        ",".join([*later, f"{tiny}:{adapter}"]),
        "--baseline",
        tiny,
        "--out",
        "out",
        *flags,
    )
    assert (code, "is not ruled out" in printed) == (1, True), printed
    found = read_report("out/report.json")
    assert [each.comparison and each.comparison.baseline for each in found.models] == [
        None,
        *[f"steered/{tiny}"] * 3,
    ]
    assert not Path("out/adapter").exists()
    assert all(
        text in Path("out/report.html").read_text() for text in ("<h2>Trend", "step-200 minus baseline")
    )
    assert write_report("out/logs", "again", baseline="step-200").baseline == f"steered/{later[1]}"
    with pytest.raises(SteeringError, match="is no model with a verdict"):
        write_report("out/logs", "again", baseline="step-3")
