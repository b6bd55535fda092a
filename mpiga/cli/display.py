"""Results for people and for programs."""

import json
import math
import shutil
import textwrap
from typing import Any

_SHOWN_GENES = 60


def print_json(summary: dict[str, Any]) -> None:
    """JSON has no infinity or NaN, so such a best value is null."""
    print(json.dumps(summary | {"fun": summary["fun"] if math.isfinite(summary["fun"]) else None}), flush=True)


def print_rows(rows: dict[str, str]) -> None:
    width = max(60, min(shutil.get_terminal_size((100, 0)).columns, 120))
    for label, text in rows.items():
        indents = {"initial_indent": f"{label:13}", "subsequent_indent": " " * 13}
        print(textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False, **indents))  # type: ignore[arg-type]


def result_rows(summary: dict[str, Any]) -> dict[str, str]:
    x, seconds = summary["x"], summary["seconds"]
    genes = " ".join(f"{gene:.6g}" if isinstance(gene, float) else str(gene) for gene in x[:_SHOWN_GENES])
    more = f" ... ({len(x):,} genes; --json prints all)" if len(x) > _SHOWN_GENES else ""
    failures = f", of which {summary['failures']:,} gave NaN or None" if summary["failures"] else ""
    return {
        "best value": f"{summary['fun']:.12g}",
        "best point": genes + more,
        "generations": f"{summary['nit']:,}",
        "evaluations": f"{summary['nfev']:,} in {seconds:,.2f} s{failures}",
        "ended": summary["message"] or "not yet",
        "seed": str(summary["seed"]),
        "run folder": summary["output"],
    }
