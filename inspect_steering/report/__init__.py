"""From Inspect logs alone to verdicts, a page, JSON and a table of trials."""

from inspect_steering.report.files import read_report, trials_frame, write_report
from inspect_steering.report.remarks import read_remarks
from inspect_steering.report.schema import Report
from inspect_steering.results.margins import Margins

__all__ = ["Margins", "Report", "read_remarks", "read_report", "trials_frame", "write_report"]
