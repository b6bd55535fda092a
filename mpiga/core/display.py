"""Results for people and for programs."""

import json
import math
import shutil
import textwrap
from typing import Any

from mpiga.core.margins import margins_in, tightest
from mpiga.core.on_bounds import bound_rows

_SHOWN_GENES = 60
_SHOWN_CONSTRAINTS = 10


def print_json(summary: dict[str, Any]) -> None:
    print(as_json(summary), flush=True)


def as_json(value: Any) -> str:
    """JSON has no infinity or NaN, so reading the text back turns each into null, however deep it lies."""
    return json.dumps(json.loads(json.dumps(value, default=_plain), parse_constant=lambda _: None))


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def print_rows(rows: dict[str, str], indent: int = 13) -> None:
    print(format_rows(rows, indent))


def format_rows(rows: dict[str, str], indent: int = 13) -> str:
    width = max(60, min(shutil.get_terminal_size((100, 0)).columns, 120))
    options: dict[str, Any] = {"subsequent_indent": " " * indent, "break_long_words": False, "break_on_hyphens": False}
    return "\n".join(
        textwrap.fill(line, width, initial_indent=("" if number else label).ljust(indent), **options)
        for label, text in rows.items()
        for number, line in enumerate(text.split("\n"))
    )


def format_columns(columns: dict[str, list[Any]]) -> str:
    cells = [[title, *("-" if cell != cell else _short(cell) for cell in column)] for title, column in columns.items()]
    widths = [max(map(len, column)) for column in cells]
    return "\n".join("  ".join(map(str.rjust, row, widths, strict=False)) for row in zip(*cells, strict=True))


def result_rows(summary: dict[str, Any]) -> dict[str, str]:
    failures = f", of which {summary['failures']:,} failed" if summary["failures"] else ""
    return {
        **(_front_rows(summary["fun"]) if isinstance(summary["fun"], list) else _best_rows(summary)),
        **(_hypervolume_rows(summary) if summary.get("reference_point") else {}),
        **bound_rows(summary),
        **_constraint_rows(summary),
        **({"violation": f"{summary['violation']:.6g}"} if summary["violation"] > 0 else {}),
        **({"outputs": _outputs_in_words(summary["outputs"])} if summary["outputs"] else {}),
        "generations": f"{summary['nit']:,}",
        "evaluations": f"{summary['nfev']:,} in {summary['seconds']:,.2f} s{failures}",
        "ended": summary["message"] or "not yet",
        "seed": str(summary["seed"]),
        "run folder": summary["output"],
    }


def _constraint_rows(summary: dict[str, Any]) -> dict[str, str]:
    shown, others = tightest(margins_in(summary), _SHOWN_CONSTRAINTS)
    lines = [*map(str, shown), *[f"{others} (--json prints all)"] * bool(others)]
    return {"constraints": "\n".join(lines)} if lines else {}


def _outputs_in_words(outputs: dict[str, Any]) -> str:
    """A front has a range for each."""

    def in_words(values: Any) -> str:
        known = [value for value in (values if isinstance(values, list) else [values]) if not math.isnan(value)]
        return " to ".join(dict.fromkeys(f"{end(known):.6g}" for end in (min, max))) if known else "missing"

    shown = [f"{name}={in_words(values)}" for name, values in outputs.items()]
    return ", ".join(shown[:_SHOWN_GENES]) + " ... (--json prints all)" * (len(shown) > _SHOWN_GENES)


def _best_rows(summary: dict[str, Any]) -> dict[str, str]:
    if math.isnan(summary["fun"]):
        return {"best value": "none, as no evaluation has succeeded"}
    x = summary["x"]
    genes = [f"{name}={_short(value)}" for name, value in x.items()] if isinstance(x, dict) else list(map(_short, x))
    more = f" ... ({len(x):,} genes; --json prints all)" if len(x) > _SHOWN_GENES else ""
    error = "" if summary["stderr"] is None else f" ± {summary['stderr']:.2g} (standard error of fresh evaluations)"
    return {"best value": f"{summary['fun']:.12g}{error}", "best point": " ".join(genes[:_SHOWN_GENES]) + more}


def _front_rows(values: list[list[float]]) -> dict[str, str]:
    if not values:
        return {"front": "empty, as no evaluation has succeeded"}
    spans = (f"{min(column):.6g} to {max(column):.6g}" for column in zip(*values, strict=True))
    return {"front": f"{len(values):,} points (--json prints them)", "objectives": "; ".join(spans)}


def _hypervolume_rows(summary: dict[str, Any]) -> dict[str, str]:
    point = format_point(summary["reference_point"])
    return {"hypervolume": f"{summary['hypervolume']:.6g}, up to the reference point {point}"}


def format_point(values: dict[str, float]) -> str:
    return " ".join(f"{name}={_short(value)}" for name, value in values.items())


def duration(seconds: float) -> str:
    units = (("days", 86400, 2), ("hours", 3600, 2), ("minutes", 60, 2), ("s", 1, 0.1), ("ms", 1e-3, 0))
    return next(f"{seconds / size:,.3g} {unit}" for unit, size, least in units if seconds >= size * least)


def _short(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def reuse_in_words(account: dict[str, Any]) -> str:
    left = ", ".join(f"{count:,} {reason}" for reason, count in account["left"].items())
    taken = f"{account['taken']:,} evaluation{'s' * (account['taken'] != 1)} from {account['source']}"
    return f"{taken}; left out: {left}" if left else taken
