"""`mpiga stop`"""

from pathlib import Path

from mpiga.api.stopping import stop

_ENDINGS = {
    "running": "has been asked to save and stop",
    "stopped": "has saved and stopped, and is ready to resume",
    "killed": "has ended without a new checkpoint; a resume goes on from the last one and the record",
    "finished": "has finished before it could be stopped",
    "failed": "has failed; `mpiga show` says why",
}


def stop_run(path: Path, *, wait: bool) -> None:
    print(f"the run in {path} {_ENDINGS[stop(path, wait=wait)]}")
