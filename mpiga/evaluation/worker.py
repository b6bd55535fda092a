"""A worker, and the messages between it and its master.

A message is a header, the candidates' columns, and a pickled note. A cheap objective needs no notes: the header holds
the origin on the way out, and the time taken on the way back.
"""

import pickle
import time
from typing import Any

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.errors import RemoteError, exit_status, explain
from mpiga.core.jit import warm_up
from mpiga.core.population import Population
from mpiga.evaluation.chunk import NO_ORDERS, Orders, Report
from mpiga.evaluation.evaluator import Evaluator
from mpiga.parallel.comm import Comm, Tag, Transfer, as_words
from mpiga.storage.rows import Origin

DISMISSAL = np.empty(0, np.uint64)
_HEADER = 8  # words, of which the last is the length of the note
_SAVING_SECONDS = 3  # A failed worker waits so long for its master, which may be deep in an evaluation.


def work_message(evaluator: Evaluator, origin: Origin, inputs: Population, orders: Orders) -> Array:
    count = len(inputs.slot)
    parcel, words = evaluator.inputs.parcel(count, header=_HEADER)
    parcel[:] = inputs
    words[: _HEADER - 1].view(np.int64)[:] = count, *origin
    return _with_note(words, None if orders is NO_ORDERS else orders)


def read_reply(evaluator: Evaluator, words: Array, count: int) -> tuple[Population, Report]:
    outputs, _ = evaluator.outputs.parcel(count, words, _HEADER)
    seconds, evaluated, is_costly = words[:3].view(np.float64).tolist()
    return outputs, _note_of(words) or Report(0, seconds, int(evaluated), bool(is_costly))


def serve(evaluator: Evaluator, comm: Comm, master: int, where: str) -> None:
    """Evaluates chunks until it is dismissed. Its last reply says that all of its rows are in the record."""
    if evaluator.calls.is_batch:  # It is likely compiled, so start numba while the master does.
        warm_up()
    evaluator.calls.caller.prepare()
    recorder = evaluator.calls.notes.recorder
    replies: list[Transfer] = []
    while len(message := comm.await_message(np.uint64, Tag.WORK, master)[1]):
        count, *origin = message[: _HEADER - 1].view(np.int64).tolist()
        inputs, _ = evaluator.inputs.parcel(count, message, _HEADER)
        outputs, words = evaluator.outputs.parcel(count, header=_HEADER)
        try:
            report = evaluator.work(Origin(*origin), inputs, outputs, _note_of(message) or NO_ORDERS)
        except BaseException as error:  # The master saves what is done, and then tells the user.
            error.add_note(where)
            report = Report(error=RemoteError(explain(error), exit_status(error)))
            replies.append(comm.send(_reply(words, report), master, Tag.VALUES))
            for _ in range(100):
                comm.done(replies)
                time.sleep(_SAVING_SECONDS / 100)
            error.__notes__.pop()
            raise
        report.unwritten = recorder.take_unwritten()
        replies = [sent for sent in replies if not comm.done([sent])]
        replies.append(comm.send(_reply(words, report), master, Tag.VALUES))
    recorder.close()
    _, words = evaluator.outputs.parcel(0, header=_HEADER)
    farewell = _reply(words, Report(unwritten=recorder.take_unwritten()))
    comm.finish([*replies, comm.send(farewell, master, Tag.VALUES)])


def _reply(words: Array, report: Report) -> Array:
    words[:3].view(np.float64)[:] = report.seconds, report.evaluated, report.is_costly
    return _with_note(words, report if report.calls or report.error or report.unwritten else None)


def _with_note(words: Array, note: object) -> Array:
    if note is None:
        words[_HEADER - 1] = 0
        return words
    text = as_words(pickle.dumps(note, pickle.HIGHEST_PROTOCOL))
    words[_HEADER - 1] = len(text)
    return np.concatenate([words, text])


def _note_of(words: Array) -> Any:
    length = int(words[_HEADER - 1])
    return pickle.loads(words[-length:].data) if length else None
