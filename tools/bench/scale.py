"""Many ranks and large populations: traffic, memory and the cost of saving."""

import json
import math
import os
import resource
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import ours
from tables import header, row

SIDE, BITS, GENERATIONS = 4096, 256, 60
# What the projection assumes of a network, and of ranks that each have a core.
MESSAGE_SECONDS, HOP_SECONDS, BYTES_PER_SECOND, CHECK_SECONDS = 10e-6, 100e-6, 1e9, 0.1


def measured(*arguments, ranks):
    return json.loads(ours.output([__file__, *arguments], ranks))


def traffic():
    titles = "Messages a generation", "Their bytes", "Messages a stop check", "Their bytes a generation"
    header("Sent by the busiest rank", "Ranks", *titles)
    counts = {ranks: measured("count", ranks=ranks) for ranks in (4, 16, 36, 64)}
    for model in ("islands", "cellular"):
        for ranks, count in counts.items():
            row(model, str(ranks), *(f"{number:,.4g}" if number < 99 else f"{number:,.0f}" for number in count[model]))
    header("Projected efficiency", "A generation on one rank", "1,000 ranks", "10,000 ranks")
    for model, seconds in measured("time", ranks=1).items():
        messages, size, _, progress = counts[64][model]
        exchange = messages * MESSAGE_SECONDS + (size + progress) / BYTES_PER_SECOND
        for slower in (1, 100):
            work = seconds * slower
            checks = (2 * math.ceil(math.log2(n)) * HOP_SECONDS for n in (1000, 10_000))
            shares = (1 / (1 + exchange / work + check / max(work, CHECK_SECONDS)) for check in checks)
            row(
                f"{model}, {'OneMax' if slower == 1 else '100 times as costly'}",
                f"{work * 1e3:.3g} ms",
                *(f"{s:.0%}" for s in shares),
            )


def large():
    header(
        "4,096 x 4,096 of 256 bits",
        "Ranks",
        "A rank's genomes and values",
        "Highest peak",
        "A save",
        "Plain h5py",
        "Ratio",
    )
    for model in ("cellular", "sharded", "islands"):
        with tempfile.TemporaryDirectory(dir=".") as folder:
            for ranks, generations in ((4, 6), (3, 12)):
                run = measured("large", model, generations, folder, ranks=ranks)
                plain = np.median([_plain_seconds(Path(folder, f"plain{save % 3}.h5")) for save in range(7)])
                sizes = (f"{size / 1e6:,.0f} MB" for size in (SIDE**2 * (BITS / 8 + 8) / ranks, run["peak"]))
                times = f"{run['save']:.2f} s", f"{plain:.2f} s", f"{plain / run['save']:.2f}"
                row(f"{model}, resumed" if ranks == 3 else model, str(ranks), *sizes, *times)


def checkpoints():
    header("Default checkpoints, two ranks", "Run", "Saves", "Their share, the last one included")
    for side, seconds in ((64, 25), (1024, 60), (SIDE, 150)):
        with tempfile.TemporaryDirectory(dir=".") as folder:
            run = measured("periodic", side, seconds, folder, ranks=2)
        row(f"{side:,} x {side:,}", f"{seconds} s", str(run["count"]), f"{run['total'] / seconds:.2%}")


def _plain_seconds(path):
    """The same columns from one process's memory, with no chunks or checksums, synced, and beside two earlier files."""
    import h5py

    columns = {"genes": np.ones((SIDE**2, BITS // 64), np.uint64), "values": np.ones(SIDE**2), "cost": np.ones(SIDE**2)}
    start = time.perf_counter()
    path.unlink(missing_ok=True)
    with h5py.File(path, "w") as file:
        file.update(columns)
        file.flush()
        os.fsync(file.id.get_vfd_handle())
    return time.perf_counter() - start


def _run(model, population=2, **keywords):
    import mpiga

    algorithm = {} if "shape" in model else {"kind": "generational", "population": population}
    return mpiga.maximize(
        mpiga.problems.OneMax(), mpiga.Bits(BITS), model=model, algorithm=algorithm, seed=1, **keywords
    )


def _fixed_shares(ranks):
    """Four islands of 1,024 for each rank, or a tile of 64 x 64."""
    side = 64 * math.isqrt(ranks)
    return {"islands": {"kind": "islands", "count": 4 * ranks}, "cellular": {"kind": "cellular", "shape": (side, side)}}


def _count():
    """From the first population to the last stop check."""
    from mpiga.parallel.comm import Comm, Tag
    from mpiga.parallel.joining import whole_job
    from mpiga.run.stop_check import StopCheck

    world, sent, send, check, counts = whole_job(), Counter(), Comm.send, StopCheck._check, {}

    def counted_send(self, array, rank, tag):
        kind = {Tag.EXCHANGE: "exchange", Tag.REDUCE: "check", Tag.BROADCAST: "check"}.get(tag)
        sent.update({(kind, "messages"): 1, (kind, "bytes"): array.nbytes} if sent["is_on"] else {})
        return send(self, array, rank, tag)

    def counted_check(self):
        sent["is_on"] = self._search.step > 0
        check(self)
        sent.update(checks=sent["is_on"])
        sent["is_on"] &= self.decision.status == "running"

    Comm.send, StopCheck._check = counted_send, counted_check
    for name, model in _fixed_shares(world.size).items():
        sent.clear()
        _run(model, 1024, stop={"generations": GENERATIONS}, output=False)
        messages, size = sent["check", "messages"], sent["check", "bytes"]
        mine = [sent["exchange", unit] / GENERATIONS for unit in ("messages", "bytes")]
        counts[name] = world.reduce([*mine, messages / sent["checks"], size / GENERATIONS], np.maximum)
    return world.is_root and {name: list(count) for name, count in counts.items()}


def _time():
    stop, models = {"generations": 2000}, _fixed_shares(1)
    return {name: _run(model, 1024, stop=stop, output=False).seconds / 2000 for name, model in models.items()}


def _timed_saves():
    """Whole saves, from collecting the first stripe to the last sync."""
    from mpiga.run.saving import Saver

    save, times = Saver.save, []

    def timed_save(*arguments):
        start = time.perf_counter()
        save(*arguments)
        times.append(time.perf_counter() - start)

    Saver.save = timed_save
    return times


def _large(name, generations, folder):
    from mpiga.parallel.joining import whole_job

    model, population = {
        "cellular": ({"kind": "cellular", "shape": (SIDE, SIDE)}, 0),
        "sharded": ({"sharded": True}, SIDE**2),
        "islands": ({"kind": "islands", "count": 48}, SIDE**2 // 48),
    }[name]
    times, options = _timed_saves(), {"stop": {"generations": int(generations)}, "checkpoint": {"generations": 1}}
    result = _run(model, population, **options, output=Path(folder, "run"), resume=True)
    peak = whole_job().reduce(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024, max)
    return result.is_root and {"peak": peak, "save": np.median(times)}


def _periodic(side, seconds, folder):
    times, model = _timed_saves(), {"kind": "cellular", "shape": (int(side), int(side))}
    result = _run(model, stop={"seconds": int(seconds)}, output=Path(folder, "run"))
    return result.is_root and {"count": len(times), "total": sum(times)}


if __name__ == "__main__" and (answer := globals()[f"_{sys.argv[1]}"](*sys.argv[2:])):
    print(json.dumps(answer))
