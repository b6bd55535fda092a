"""`mpiga show`"""

import json
import re
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

from mpiga.cli.display import print_json, print_rows, result_rows
from mpiga.errors import InputError
from mpiga.result import FACTS
from mpiga.storage import folder

_AIM = ("constraints", "penalty", "repair", "noisy")
_STATUS = {"running": "running, or killed", "stopped": "stopped early and ready to resume"}


def show_run(path: Path, *, as_json: bool) -> None:
    path = path.parent if path.name == folder.CURRENT else path
    error = path / folder.ERROR
    cause = error.read_text(encoding="utf-8").strip() if error.is_file() else None
    if cause and not folder.holds_run(path):
        raise InputError(f"the run in {path} failed before its first checkpoint:\n{cause}")
    with closing(folder.read(path)) as stored:
        facts, best = stored.facts, stored.tree["best"]
    job = json.loads(facts["job"])
    x = json.loads(best["x"][0]) if best["x"].dtype.kind == "S" else best["x"].tolist()
    summary = {"x": x, "fun": best["fun"].tolist(), "stderr": best["stderr"].tolist() if "stderr" in best else None} | {
        name: facts[name] for name in FACTS
    }
    summary |= {"output": str(path), "status": "failed" if cause else facts["status"], "job": job}
    summary["accepted_changes"] = json.loads(facts["accepted_changes"])
    if as_json:
        print_json(summary | {"error": cause})
        return
    saved = f"{datetime.fromtimestamp(facts['saved']):%Y-%m-%d %H:%M:%S}"
    rows = {"status": f"{_STATUS.get(summary['status'], summary['status'])}; saved {saved}"} | result_rows(summary)
    named = {"objectives": [f"{goal or job['goal']} {name}" for name, goal in (job["objectives"] or {}).items()]}
    problem = _in_words(job["problem"] | {key: job[key] for key in _AIM} | named)
    rows["problem"] = problem if job["objectives"] else f"{job['goal']} {problem}"
    rows |= {table: _in_words(job[table]) for table in ("space", "algorithm", "model", "stop")}
    if accepted := summary["accepted_changes"]:
        rows["accepted"] = "; ".join(f"at generation {a['generation']}: {', '.join(a['changes'])}" for a in accepted)
    print_rows(rows)
    if cause:
        print(f"\n{cause}")


def _in_words(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join([*map(_in_words, value[:4]), *['...'] * (len(value) > 4)])}]"
    if not isinstance(value, dict):
        return re.sub(r" #[0-9a-f]{16}$", "", str(value))  # a function's fingerprint
    given = (k for k, v in value.items() if k != "kind" and v is not None and v is not False and v not in ([], {}))
    fields = ", ".join(f"{key}={_in_words(value[key])}" for key in given)
    if "kind" not in value:
        return fields
    return f"{value['kind']}({fields})" if fields else str(value["kind"])
