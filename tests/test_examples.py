import os
import subprocess
import sys
from pathlib import Path

from inspect_steering.report import read_report

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_the_gate_runs_its_suite_and_fails_with_trials_unrun(tiny):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    ran = subprocess.run(
        [EXAMPLES / "gate.sh", tiny, "--limit", "2"],
        capture_output=True,
        text=True,
        env=os.environ | {"PATH": path},
    )
    assert (ran.returncode, ran.stderr.endswith("its verdict is inconclusive.\n")) == (3, True)
    (report,) = Path("runs/gate").glob("*/report.json")
    assert len(list(report.parent.glob("logs/*.eval"))) == 4
    assert [each.verdict for each in read_report(report).models] == ["inconclusive"]
