"""Ratios as bars in SVG. The scale is logarithmic, so twice as bad is as long as twice as good."""

import math
from xml.sax.saxutils import escape

from tests.bench import results, text

_LABELS, _PLOT, _VALUES, _TOP, _ROW = 540, 300, 110, 62, 22  # pixels
_DOUBLINGS = 3  # to either side. A longer bar is cut there, and its number tells the rest.
_PARITY = _LABELS + _PLOT / 2
# It has a background of its own, as the page's theme need not be the one that the browser prefers.
_STYLE = """
text { font: 13px sans-serif; fill: #1f2328 }
.paper { fill: #ffffff } .grid { stroke: #d1d9e0 } .mark { stroke: #1f2328; stroke-width: 2 }
.win { fill: #0969da } .loss { fill: #bc4c00 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc }
  .paper { fill: #0d1117 } .grid { stroke: #3d444d } .mark { stroke: #f0f6fc }
  .win { fill: #4493f8 } .loss { fill: #f0883e }
}
"""


def draw(rows):
    width, bottom = _LABELS + _PLOT + _VALUES, _TOP + _ROW * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 10}" '
        f'width="{width}" role="img">',
        "<title>kafkalite beside its peers</title>",
        f"<style>{_STYLE}</style>",
        '<rect class="paper" width="100%" height="100%"/>',
        _text(
            _LABELS - 20,
            24,
            "Beside Kafka, or the peer in brackets. A tick marks the target.",
            "end",
        ),
        _text(_PARITY - 10, 24, "kafkalite is worse", "end", "loss"),
        _text(_PARITY + 10, 24, "kafkalite is better", "start", "win"),
    ]
    for step in range(-_DOUBLINGS, _DOUBLINGS + 1):
        x = _x(2**step)
        parts.append(_line(x, _TOP - 6, bottom, "grid"))
        parts.append(_text(x, _TOP - 12, f"{2 ** abs(step)}x" if step else "equal", "middle"))
    for number, result in enumerate(rows):
        parts += _bar(result, _TOP + _ROW * number)
    return "\n".join([*parts, "</svg>\n"])


def _bar(result, y):
    lead = results.lead(result)
    kind, word, times = ("win", "better", lead) if lead >= 1 else ("loss", "worse", 1 / lead)
    left, right = sorted([_PARITY, _x(lead)])
    target = result.get("at_least") or 1 / result["at_most"]
    peer = result["base"]["label"]
    name = result["name"] if peer == results.KAFKA else f"{result['name']} ({peer})"
    return [
        _text(_LABELS - 20, y + 15, name, "end"),
        f'<rect class="{kind}" x="{left:.1f}" y="{y + 4}" width="{right - left:.1f}" height="14"/>',
        _line(_x(target), y + 2, y + 20, "mark"),
        _text(_LABELS + _PLOT + 14, y + 15, f"{text.number(times)}x {word}", "start", kind),
    ]


def _x(lead):
    return _PARITY + max(-1, min(1, math.log2(lead) / _DOUBLINGS)) * _PLOT / 2


def _line(x, top, bottom, kind):
    return f'<line class="{kind}" x1="{x:.1f}" x2="{x:.1f}" y1="{top}" y2="{bottom}"/>'


def _text(x, y, words, anchor, kind=""):
    return f'<text class="{kind}" x="{x:.1f}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'
