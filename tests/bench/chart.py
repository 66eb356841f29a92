"""An SVG of ratios against their targets, on a log scale where right is always better."""

import math
from xml.sax.saxutils import escape

from tests.bench import results, text

_LEFT, _PLOT, _RIGHT, _TOP, _ROW = 520, 400, 130, 64, 24
_COLOURS = {results.MET: "#0072b2", results.TIED: "#767676", results.MISSED: "#d55e00"}


def advantage(result, value):
    """How many times better `value` is than the rival, whichever way the row counts."""
    return value if "at_least" in result else 1 / value


def draw(measured):
    rows = [
        (
            each,
            advantage(each, each["ratio"]),
            advantage(each, each.get("at_least") or each["at_most"]),
        )
        for each in measured
    ]
    powers = [math.log2(value) for _, *values in rows for value in values]
    low, high = math.floor(min(*powers, -1)), math.ceil(max(*powers, 1))
    width, bottom = _LEFT + _PLOT + _RIGHT, _TOP + _ROW * len(rows)
    several_forms = len({each["form"] for each in measured}) > 1

    def x(value):
        return round(_LEFT + _PLOT * (math.log2(value) - low) / (high - low), 1)

    title = "How many times better kafkalite is. Left of 1x is worse; the black mark is the target."
    shapes = [_text(width / 2, 24, title, "middle")]
    for power in range(low, high + 1):
        at, label = x(2**power), f"{2**power}x" if power >= 0 else f"1/{2**-power}"
        shapes.append(_line(at, _TOP - 4, bottom, "#ddd" if power else "#555", 1))
        shapes.append(_text(at, _TOP - 10, label, "middle"))
    for index, (result, value, goal) in enumerate(rows):
        y, colour = _TOP + _ROW * index, _COLOURS[result["verdict"]]
        name = result["name"] + (f" ({result['form']})" if several_forms else "")
        start, end = sorted([x(1), x(value)])
        shapes += [
            _text(_LEFT - 10, y + 16, name, "end"),
            f'<rect x="{start}" y="{y + 5}" width="{max(end - start, 1):.1f}" height="14" '
            f'fill="{colour}"/>',
            _line(x(goal), y + 2, y + 22, "#000", 2),
            _text(
                _LEFT + _PLOT + 10,
                y + 16,
                f"{text.number(value)}x, {result['verdict'].lower()}",
                colour=colour,
            ),
        ]
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 12}" '
        'font-family="sans-serif" font-size="12">'
    )
    backdrop = '<rect width="100%" height="100%" fill="#fff"/>'
    return "\n".join([head, backdrop, *shapes, "</svg>\n"])


def _line(x, top, bottom, colour, width):
    return f'<path d="M{x} {top}V{bottom}" stroke="{colour}" stroke-width="{width}"/>'


def _text(x, y, words, anchor="start", colour="#222"):
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'
