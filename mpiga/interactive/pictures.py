"""From what the user's function returns to a picture that a browser shows."""

import io
import re
import reprlib
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
from PIL import Image

from mpiga.core.errors import InputError


def as_picture(drawn: Any) -> tuple[bytes, str]:
    """Its bytes, and their media type."""
    buffer = io.BytesIO()
    if isinstance(drawn, str):
        start = re.match(r"\s*(<\?xml.*?>\s*)?(<!DOCTYPE.*?>\s*)?<svg\b", drawn, re.DOTALL)
        if start and "xmlns=" not in drawn:
            drawn = f'{start[0]} xmlns="http://www.w3.org/2000/svg"{drawn[start.end() :]}'
        return (drawn.strip() if start else _lettering(drawn)).encode(), "image/svg+xml"
    if isinstance(drawn, bytes):
        drawn = Image.open(io.BytesIO(drawn))
    elif isinstance(drawn, np.ndarray) and (drawn.ndim == 2 or drawn.shape[2:] in ((3,), (4,))):
        is_share = drawn.dtype.kind in "fb" or drawn.max() <= 1
        drawn = Image.fromarray(
            np.clip(np.nan_to_num(drawn * (255.0 if is_share else 1)), 0, 255).round().astype(np.uint8)
        )
    if hasattr(drawn, "savefig"):
        drawn.savefig(buffer, format="png")
    elif isinstance(drawn, Image.Image):
        drawn.save(buffer, "png")
    else:
        raise InputError(
            "render should return an array of pixels, a Pillow image, a matplotlib figure, PNG bytes, SVG or text "
            f"(got {reprlib.repr(drawn)})"
        )
    return buffer.getvalue(), "image/png"


def _lettering(text: str) -> str:
    lines = text.splitlines() or [""]
    side = max(20, 6.1 * max(map(len, lines)) + 8, 12 * len(lines) + 8)
    rows = "".join(f'<text x="4" y="{13 + 12 * row}">{escape(line)}</text>' for row, line in enumerate(lines))
    style = "font: 10px monospace; white-space: pre"
    return f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {side} {side}" style="{style}">{rows}</svg>'
