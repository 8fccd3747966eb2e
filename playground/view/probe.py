"""A probe's report, as the viewer draws it."""

from playground.analysis.probe.probe import Probe
from playground.analysis.probe.report import report_of
from playground.view.patches import Json


def probe_state(probe: Probe) -> Json:
    report = report_of(probe)
    return {
        "server": report.server,
        "running": not probe.has_ended,
        "headline": report.headline,
        "rows": [row._asdict() for row in report.rows],
        "faults": [
            {"code": fault.finding.code, "culprit": fault.culprit, "message": fault.finding.message}
            | {"remedy": fault.remedy, "isCleared": fault.cleared_by is not None}
            for fault in report.faults
        ],
        "request": report.request and {"route": report.request.route, "text": report.request_text},
        "markdown": report.markdown,
    }
