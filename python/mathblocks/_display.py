"""Short forms of results, for terminals and notebooks. In HTML, a user's text stays text."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import numpy as np


def preview(data: Any) -> str:
    """A number, or the corners of an array, on one line."""
    if not isinstance(data, np.ndarray):
        return repr(data)
    return " ".join(np.array2string(data, separator=", ", threshold=8, edgeitems=3 if data.ndim == 1 else 2).split())


def _row(tag: str, cells: Sequence[object]) -> str:
    return "<tr>" + "".join(f'<{tag} style="text-align: left">{escape(str(cell))}</{tag}>' for cell in cells) + "</tr>"


def html_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    # Notebooks would set what stands between dollar signs as mathematics.
    start = '<table class="tex2jax_ignore mathjax_ignore">'
    return (
        f"{start}<thead>{_row('th', headings)}</thead><tbody>{''.join(_row('td', row) for row in rows)}</tbody></table>"
    )


def html_text(text: str) -> str:
    return f"<pre>{escape(text)}</pre>"
