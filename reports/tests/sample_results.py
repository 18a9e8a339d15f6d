"""The stored sample: a known failure, a new crash and two passes, gated by a baseline."""

from pathlib import Path

from verbs_conform_reports import junit, ktap
from verbs_conform_reports.files import read_results

SAMPLE = Path(__file__).parent / "samples/results-format-1.json"


def sample():
    return read_results(SAMPLE)


def sample_without_baseline():
    results = sample()
    results.baseline = None
    for case in results.runs[0].cases:
        case.gate = None
    return results


def rendered(report, results):
    """The file that one of the report modules makes."""
    if report is junit:
        [document] = junit.documents(results)
        return document
    return b"".join(ktap.parts(results)) if report is ktap else report.render(results)
