"""From Inspect logs alone to verdicts, a page, JSON and a table of trials."""

from inspect_steering.analysis.remarks import read_remarks
from inspect_steering.formats.margins import Margins
from inspect_steering.report.files import read_report, trials_frame, write_report
from inspect_steering.report.gates import Report

__all__ = ["Margins", "Report", "read_remarks", "read_report", "trials_frame", "write_report"]
