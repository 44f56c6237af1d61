"""Scan logs for unasked remarks with Inspect Scout: scout scan examples/scanner.py -T LOG_DIR"""

from inspect_scout import ScanJob, scanjob

from inspect_steering.scout import unasked_remarks


@scanjob
def remarks() -> ScanJob:
    return ScanJob(scanners=[unasked_remarks()])
