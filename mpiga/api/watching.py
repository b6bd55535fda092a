"""A run's status in words, once or for as long as it runs."""

import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

from mpiga.api.status import status_of
from mpiga.core.display import duration, format_rows, result_rows, reuse_in_words
from mpiga.core.fingerprints import without_digests
from mpiga.storage import folder

_AIM = ("constraints", "penalty", "repair", "noisy")
_STATUS = {"killed": "killed, and ready to resume", "stopped": "stopped early and ready to resume"}
_LOOK_SECONDS = 0.5


def is_interactive(status: dict[str, Any]) -> bool:
    """A person chooses in such a run, so it has no values, goal or stop rule."""
    return "render" in status["job"]["problem"]


def status_rows(status: dict[str, Any]) -> dict[str, str]:
    saved = (
        f"saved {datetime.fromtimestamp(status['saved']):%Y-%m-%d %H:%M:%S}" if status["saved"] else "no checkpoint yet"
    )
    rows = {"status": f"{_STATUS.get(status['status'], status['status'])}; {saved}"}
    if is_interactive(status):
        return rows | {
            "generation": f"{status['nit']:,} is on view",
            "pictures": f"{status['nfev']:,} in all",
            "seed": str(status["seed"]),
            "run folder": status["output"],
        }
    if status["progress"] and status["status"] != "finished":
        rows["progress"] = (
            f"{status['progress']:.0%} of the nearest limit; about {duration(status['seconds_left'])} left"
        )
    rows |= result_rows(status)
    if status["reused"]:
        rows["reused"] = "\n".join(map(reuse_in_words, status["reused"]))
    if shares := status["time"]:
        parts = ", ".join(f"{share:.0%} {name}" for name, share in shares.items() if share >= 0.005)
        rows["ranks"] = f"{status['ranks']}, {1 - shares['waiting']:.0%} busy: {parts}"
    return rows


def setting_rows(status: dict[str, Any]) -> dict[str, str]:
    job = status["job"]
    if is_interactive(status):
        algorithm = {key: job["algorithm"][key] for key in ("population", "crossover", "mutation")}
        return {"problem": "interactive", "space": in_words(job["space"]), "algorithm": in_words(algorithm)}
    named = {"objectives": [f"{goal or job['goal']} {name}" for name, goal in (job["objectives"] or {}).items()]}
    aim = {key: job[key] for key in _AIM}
    if limits := job.get("limits"):  # A run of format version 1 has none.
        aim["constraints"] = [f"{name} {limit['specification']}" for name, limit in limits.items()]
    if scenarios := job.get("scenarios"):
        names = [scenario["name"] for scenario in (scenarios if isinstance(scenarios, list) else [scenarios])]
        aim |= {"scenarios": names, "combine": job["combine"]}
    problem = in_words(job["problem"] | aim | named)
    rows = {"problem": problem if job["objectives"] else f"{job['goal']} {problem}"}
    rows |= {table: in_words(job[table]) for table in ("space", "algorithm", "model", "stop")}
    if accepted := status["accepted_changes"]:
        rows["accepted"] = "; ".join(map(_answer_in_words, accepted))
    return rows


def _answer_in_words(answer: dict[str, Any]) -> str:
    kept = ", keeping the values" if answer.get("keeps_values") else ""
    return f"at generation {answer['generation']}{kept}: {', '.join(answer['changes'])}"


def in_words(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join([*map(in_words, value[:4]), *['...'] * (len(value) > 4)])}]"
    if not isinstance(value, dict):
        return without_digests(str(value))
    given = (k for k, v in value.items() if k != "kind" and v is not None and v is not False and v not in ([], {}))
    is_group = {key: isinstance(item, dict) and "kind" not in item for key, item in value.items()}
    fields = ", ".join(
        f"{key}=({in_words(value[key])})" if is_group[key] else f"{key}={in_words(value[key])}" for key in given
    )
    if "kind" not in value:
        return fields
    return f"{value['kind']}({fields})" if fields else str(value["kind"])


def follow(path: Path, is_running: Callable[[], bool]) -> None:
    """Shows each new checkpoint until the run ends: in place on a terminal or in a notebook, else one after another."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console, seen = Console(), None
    with Live(console=console, auto_refresh=False, transient=True) as live:
        while is_running():
            if folder.holds_checkpoint(path) and (stamp := folder.stamp(path)) != seen:
                seen, text = stamp, format_rows(status_rows(status_of(path)))
                live.update(Text(text), refresh=True)
                if not (console.is_terminal or console.is_jupyter):
                    print(text, end="\n\n", flush=True)
            time.sleep(_LOOK_SECONDS)
