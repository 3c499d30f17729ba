"""What a notebook shows of an object. All text is escaped here."""

from collections.abc import Iterable, Mapping
from html import escape

from codedlight.findings import Finding

_LEFT = 'style="text-align: left"'


def table(title: str, rows: Mapping[str, object], findings: Iterable[Finding]) -> str:
    """Return the HTML of names and values. Empty values are left out."""
    named = [*rows.items(), *((f"{each.severity.capitalize()} ({each.code})", each) for each in findings)]
    lines = "".join(
        f"<tr><th {_LEFT}>{escape(name)}</th><td {_LEFT}>{escape(str(value))}</td></tr>"
        for name, value in named
        if value not in (None, "")
    )
    # These classes keep MathJax from reading text between dollar signs as a formula.
    return f'<table class="tex2jax_ignore mathjax_ignore"><caption>{escape(title)}</caption>{lines}</table>'


def picture(address: str, aspect: float, bar: tuple[float, str] | None) -> str:
    """Return the HTML of a picture whose width over its height is `aspect`. `bar` is a `ScaleBar`."""
    width = min(640, max(1, round(320 * aspect)))
    style = f"display: block; width: {width}px; height: {max(1, round(width / aspect))}px; image-rendering: pixelated"
    image = f'<img src="{escape(address)}" alt="The image" style="{style}">'
    if bar is None:
        return image
    rule = f"width: {bar[0] * width:.1f}px; margin-top: 4px; border-top: 4px solid; white-space: nowrap"
    return f'{image}<div style="{rule}">{escape(bar[1])}</div>'
