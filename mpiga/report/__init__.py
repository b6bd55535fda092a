"""One self-contained page about a run or a study. It needs the extra `report`."""

import base64
import io
import warnings
from collections.abc import Callable
from pathlib import Path

from mpiga.core.errors import InputError, needing_extra
from mpiga.core.files import drafting, replace_text, writing_to
from mpiga.storage import folder

with needing_extra("report"):
    import jinja2
    import matplotlib as mpl

    from mpiga.report import runs, schemata, studies
    from mpiga.report.style import STYLE, Exhibit

__all__ = ["save_figure", "schemata", "write_report"]


def write_report(path: Path, figures: Path | None = None) -> Path:
    """Returns the page's path. With `figures`, each is also saved in that folder, as PNG and as SVG."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__), autoescape=True, undefined=jinja2.StrictUndefined
    )
    files: dict[str, bytes] = {}

    def address(exhibit: Exhibit, form: str) -> str:
        exhibit.figure.savefig(buffer := io.BytesIO(), format=form, metadata={"Date": None} if form == "svg" else None)
        exhibit.figure.set_layout_engine("none")  # once is enough
        files[f"{exhibit.name}.{form}"] = buffer.getvalue()
        return embedded(buffer.getvalue(), "svg+xml" if form == "svg" else form)

    kind, contents = ("study", studies.contents) if folder.holds_study(path) else ("run", runs.contents)
    with mpl.rc_context(STYLE), warnings.catch_warnings(action="ignore"):  # such as of letters that the font lacks
        page = templates.get_template(f"{kind}.html").render(
            contents(path), title=path.resolve().name, address=address, embedded=embedded
        )
    with writing_to(path / "report.html"):
        replace_text(path / "report.html", page)
    if figures:
        with writing_to(figures):
            figures.mkdir(parents=True, exist_ok=True)
        for name, data in files.items():
            with writing_to(figures / name), drafting(figures / name) as draft:
                draft.write_bytes(data)
    return path / "report.html"


def save_figure(draw: Callable[[], Exhibit], path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"a figure's name should end in .png, .svg or .pdf (got {path.name})")
    with writing_to(path), drafting(path) as draft, mpl.rc_context(STYLE):
        draw().figure.savefig(draft, format=path.suffix[1:].lower())


def embedded(data: bytes, form: str) -> str:
    return f"data:image/{form};base64,{base64.b64encode(data).decode()}"
