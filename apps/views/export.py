"""One HTML file with the explorer and samples of its evidence."""

import json
from collections import defaultdict
from html import escape

from ..opened import Opened
from . import evidence_data, trace_data, vega
from .conversation import shortened
from .explorer import MORE, first_selection, script, styles
from .page import static
from .settings import View
from .trace_charts import specs

_SAMPLES = 3  # rollouts per cut
_MOST_CHARS = 3000  # of each

# The policy forbids every request, so the page cannot leak or depend on anything.
_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval';
 style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,"><title>{title}</title>
<style>:root{{color-scheme:light dark}}
body{{font:15px/1.45 system-ui,sans-serif;max-width:1500px;margin:16px auto;padding:0 min(20px,3vw)}}
{styles}</style></head>
<body>{body}</body></html>
"""
_EXPLORER = """<div id="explorer"></div><script type="application/json" id="data">{data}</script>
<script type="module">{script}</script>"""


def page(title: str, body: str) -> str:
    return _PAGE.format(title=escape(title), styles=styles(), body=body)


def export_page(opened: Opened, view: View) -> str:
    vega.bundle()  # another process makes it meanwhile
    scores = trace_data.scores(opened, view)
    scores["notices"] += [
        f"Similarity threshold {view.threshold:g}. Exported by anchorlab, with "
        f"{_SAMPLES} rollouts of each cut to read."
    ]
    evidence = evidence_data.evidence_of_each(opened, view, range(len(opened.texts)))
    data = {
        "options": {
            "specs": specs(opened.terms().unit),
            "samples": _SAMPLES,
            "opening": True,
            "toggle": MORE,
            "arrows": True,
        },
        "transcript": trace_data.transcript(opened),
        "scores": scores,
        "graph": trace_data.graph(opened, view.threshold),
        "selected": first_selection(opened, view),
        "all_evidence": evidence,
        "all_rollouts": _samples(opened, view, evidence),
    }
    body = _EXPLORER.format(
        data=json.dumps(data, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c"),
        script=(script() + static("exported.js")).replace("</script", "<\\/script").replace("<!--", "<\\!--"),
    )
    return page(opened.name, body)


def _samples(opened: Opened, view: View, evidence: list[trace_data.Data]) -> dict[str, trace_data.Data]:
    """The first few of each cut, not the most telling ones. By table, cut and index."""
    places = defaultdict[str, set[evidence_data.Place]](set)
    for sentence, found in enumerate(evidence):
        for side, (table, offset) in evidence_data.SIDES.items():
            places[table] |= {(sentence + offset, index) for index, *_ in found["rollouts"][side][:_SAMPLES]}
    return {
        f"{table}:{cut}:{index}": rollout | {"text": shortened(rollout["text"], _MOST_CHARS)}
        for table, wanted in places.items()
        for (cut, index), rollout in evidence_data.rollouts_at(opened, view, table, wanted).items()
    }
