"""A master's workers: the messages to and from them, and whether their failures can be believed.

A message to a worker begins with its count of candidates and its step. A reply begins with the seconds taken, how many
were really evaluated, and the length of a note that says what went wrong.
"""

import os
import pickle
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mpiga.arrays import Array
from mpiga.errors import MachineFault, RemoteError, exit_status, explain, local_notices
from mpiga.evaluation.evaluator import Evaluator
from mpiga.jit import clock, warm_up
from mpiga.parallel.comm import Comm, Tag, Transfer
from mpiga.population import Population

_HEADER = 3
_LONGEST_STREAK, _MOST_STRIKES = 3, 2
_SAVING_SECONDS = 3  # that a failed worker gives its master, who may be deep in an evaluation


@dataclass(slots=True, eq=False)
class Chunk:
    step: int
    inputs: Population
    label: Any  # for whoever supplied it
    outputs: Population | None = None
    seconds: float = 0.0
    evaluated: int = 0
    cause: str | None = None  # of its failure; where that can happen, a chunk is one candidate
    suspect: int | None = None  # the rank on which it failed, while another tries it
    transfer: Transfer | None = field(default=None, repr=False)


# Gets whether the chunk is for the master itself, and whether it would wait behind another.
Supply = Callable[[bool, bool], Chunk | None]


class Crew:
    """A failure is held back until its rank succeeds at something. If the rank fails again and again, has never
    succeeded, or failed suspiciously fast, a sound rank tries the point. One that is shown up twice gets no more work.
    """

    def __init__(self, evaluator: Evaluator, comm: Comm, workers: range, hosts: Sequence[int]) -> None:
        self._hosts = hosts
        self._evaluator, self._comm, self._me, self.workers = evaluator, comm, comm.rank, workers
        self._busy: dict[int, deque[Chunk]] = {worker: deque() for worker in workers}
        self._idle, self._with_one = dict.fromkeys(workers), dict[int, None]()  # ordered sets
        self._in_flight, self._ready, self._again = 0, deque[Chunk](), deque[Chunk]()
        self._held, self._on_trial = defaultdict[int, list[Chunk]](list), set[int]()
        self._sound, self._proven, self._strikes = set[int](), set[int](), defaultdict[int, int](int)
        self._retired: set[int] = set()
        self._usual_seconds = 0.0

    @property
    def is_master_sound(self) -> bool:
        return self._me not in self._retired

    def next_done(self, supply: Supply, *, master_works: bool, known: deque[Chunk] | None = None) -> Chunk | None:
        """Keeps all ranks fed, and returns the next chunk with its outputs; None once there are no more.

        The supply may put chunks that need no evaluation into `known`.
        """
        while True:
            self._feed(supply)
            if ready := self._ready or known:
                return ready.popleft()
            if self._in_flight and (reply := self._comm.poll(np.uint64, Tag.VALUES)):
                self._accept(*reply)
            elif chunk := self._next_for(self._me, supply if master_works or not self._in_flight else None):
                self._work(chunk)
            elif known or (self._held and self._settle()):
                continue
            elif self._in_flight:
                self._accept(*self._comm.await_message(np.uint64, Tag.VALUES))
            else:
                return None

    def is_busy_with_older(self, chunk: Chunk) -> bool:
        return any(chunks and chunks[0].step < chunk.step for chunks in self._busy.values())

    def announce(self, run_folder: Path) -> None:
        name = os.fsencode(run_folder)
        self._tell_all(np.frombuffer(bytes(8) + name + bytes(-len(name) % 8), np.uint64))

    def dismiss(self) -> None:
        self._tell_all(np.empty(0, np.uint64))

    def _tell_all(self, words: Array) -> None:
        self._comm.finish([self._comm.send(words, worker, Tag.WORK) for worker in self.workers])

    def _feed(self, supply: Supply) -> None:
        is_wary = bool(self._again or self._on_trial or self._held)
        for worker in list(self._idle) if is_wary else iter(lambda: next(iter(self._idle), None), None):
            if chunk := self._next_for(worker, supply):
                self._send(worker, chunk)
            elif not is_wary:
                return
        while self._with_one and not is_wary and (chunk := supply(False, True)):
            self._send(next(iter(self._with_one)), chunk)

    def _next_for(self, rank: int, supply: Supply | None) -> Chunk | None:
        if rank in self._retired:
            return None
        for chunk in self._again:
            if self._may_retry(rank, chunk):
                self._again.remove(chunk)
                return chunk
        is_paused = rank in self._on_trial or len(self._held.get(rank, ())) >= _LONGEST_STREAK
        return supply(rank == self._me, False) if supply and not is_paused else None

    def _may_retry(self, rank: int, chunk: Chunk) -> bool:
        if chunk.suspect is None:
            return True
        others = {self._me, *self.workers} - self._retired - {chunk.suspect}
        # The ranks of a host often break together.
        judges = {other for other in others if self._hosts[other] != self._hosts[chunk.suspect]} or others
        if sound := judges & self._sound:
            return rank in sound
        return not self._in_flight and (rank in judges or not judges)  # a running one may yet prove sound

    def _send(self, worker: int, chunk: Chunk) -> None:
        parcel, words = self._evaluator.inputs.parcel(count := len(chunk.inputs), header=_HEADER)
        parcel[:], words[0], words[1] = chunk.inputs, count, chunk.step
        chunk.transfer = self._comm.send(words, worker, Tag.WORK)
        self._busy[worker].append(chunk)
        self._in_flight += 1
        self._sort(worker)

    def _sort(self, worker: int) -> None:
        self._idle.pop(worker, None)
        self._with_one.pop(worker, None)
        if worker not in self._retired and len(self._busy[worker]) < 2:
            (self._with_one if self._busy[worker] else self._idle)[worker] = None

    def _work(self, chunk: Chunk) -> None:
        chunk.outputs = self._evaluator.blank(len(chunk.inputs))
        try:
            chunk.seconds = timed(self._evaluator, chunk.step, chunk.inputs, chunk.outputs)
        except MachineFault as fault:
            self._retire(self._me, fault, chunk)
        else:
            chunk.evaluated, chunk.cause = self._evaluator.evaluated, self._evaluator.causes.get(0)
            self._judge(self._me, chunk)

    def _accept(self, worker: int, reply: Array) -> None:
        chunk, self._in_flight = self._busy[worker].popleft(), self._in_flight - 1
        self._comm.finish([chunk.transfer] if chunk.transfer else [])
        self._sort(worker)
        chunk.seconds, chunk.evaluated, noted = reply[:_HEADER].view(np.float64).tolist()
        chunk.outputs, _ = self._evaluator.outputs.parcel(len(chunk.inputs), reply, _HEADER)
        note = pickle.loads(reply[-int(noted) :].data) if noted else None
        if isinstance(note, tuple):
            is_machines, text, status = note
            if not is_machines:
                raise RemoteError(text, status)
            self._retire(worker, MachineFault(text, status), chunk)
        else:
            chunk.cause = note
            self._judge(worker, chunk)

    def _judge(self, rank: int, chunk: Chunk) -> None:
        if not self._evaluator.is_fallible:
            self._ready.append(chunk)
            return
        if chunk.cause is None and chunk.evaluated:
            self._sound.add(rank)
            self._proven.add(rank)
            self._strikes.pop(rank, None)
            self._ready += self._held.pop(rank, ())
            self._usual_seconds += (chunk.seconds - self._usual_seconds) * (0.1 if self._usual_seconds else 1)
        if chunk.suspect is not None:
            self._pass_verdict(chunk.suspect, chunk)
        elif chunk.cause is None:
            self._ready.append(chunk)
        else:
            self._sound.discard(rank)
            self._held[rank].append(chunk)
            if rank in self._retired or len(self._held[rank]) >= _LONGEST_STREAK:
                self._try(rank)

    def _settle(self) -> bool:
        """For ranks with no work left by which to clear themselves. Returns whether there were any."""
        waiting = [rank for rank in self._held if rank not in self._on_trial and not self._busy.get(rank)]
        for rank in waiting:
            first, *more = self._held[rank]
            if more or rank not in self._proven or rank in self._strikes or first.seconds < 0.5 * self._usual_seconds:
                self._try(rank)
            else:
                self._ready += self._held.pop(rank)
        return bool(waiting)

    def _try(self, rank: int) -> None:
        if rank not in self._on_trial and (held := self._held.get(rank)):
            chunk = held.pop(0)
            chunk.suspect = rank
            self._on_trial.add(rank)
            self._again.append(chunk)
            if not held:
                del self._held[rank]

    def _pass_verdict(self, rank: int, chunk: Chunk) -> None:
        self._on_trial.remove(rank)
        chunk.suspect = None
        self._ready.append(chunk)
        if chunk.cause is not None and rank not in self._retired:  # the point is at fault, and so likely the others
            self._ready += self._held.pop(rank, ())
            return
        self._strikes[rank] += 1
        self._again += self._held.pop(rank, ())
        if self._strikes[rank] >= _MOST_STRIKES and rank not in self._retired:
            self._retire(rank, MachineFault("points that fail there succeed elsewhere"))

    def _retire(self, rank: int, fault: MachineFault, *unfinished: Chunk) -> None:
        is_news = rank not in self._retired
        self._retired.add(rank)
        self._sound.discard(rank)
        self._again += (*unfinished, *self._held.pop(rank, ()))
        if len(self._retired) > len(self.workers):
            raise fault
        if rank != self._me:
            self._sort(rank)
        if is_news:
            local_notices.warning("rank %d gets no more work: %s", rank, str(fault).partition("\n")[0])


def serve(evaluator: Evaluator, comm: Comm, master: int, where: str) -> None:
    """Evaluate chunks until an empty message comes."""
    if evaluator.is_batch:  # it is likely compiled: start numba while the master does, and not in its time
        warm_up()
    evaluator.prepare()
    replies: list[Transfer] = []
    while len(message := comm.await_message(np.uint64, Tag.WORK, master)[1]):
        if not (count := int(message[0])):
            evaluator.keep_in(Path(os.fsdecode(message[1:].tobytes().rstrip(b"\0"))))
            continue
        inputs, (outputs, reply) = (
            evaluator.inputs.parcel(count, message, _HEADER)[0],
            evaluator.outputs.parcel(count, header=_HEADER),
        )
        try:
            seconds = timed(evaluator, int(message[1]), inputs, outputs)
            reply = _headed(reply, seconds, evaluator.evaluated, evaluator.causes.get(0))
        except MachineFault as fault:
            reply = _headed(reply, 0, 0, (True, str(fault), fault.status))
        except BaseException as error:  # the master saves what is done, and then tells the user
            error.add_note(where)
            replies.append(
                comm.send(_headed(reply, 0, 0, (False, explain(error), exit_status(error))), master, Tag.VALUES)
            )
            for _ in range(100):
                comm.done(replies)
                time.sleep(_SAVING_SECONDS / 100)
            error.__notes__.pop()
            raise
        replies = [comm.send(reply, master, Tag.VALUES), *(sent for sent in replies if not comm.done([sent]))]
    comm.finish(replies)


def _headed(reply: Array, seconds: float, evaluated: int, note: object) -> Array:
    text = b"" if note is None else pickle.dumps(note)
    if text:
        reply = np.concatenate([reply, np.frombuffer(text + bytes(-len(text) % 8), np.uint64)])
    reply[:_HEADER].view(np.float64)[:] = seconds, evaluated, -(-len(text) // 8)
    return reply


def timed(evaluator: Evaluator, step: int, inputs: Population, outputs: Population) -> float:
    start = clock()
    evaluator.fill(step, inputs, outputs)
    return clock() - start
