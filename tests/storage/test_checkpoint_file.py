"""The run file's format, damage to it, and the lock of its folder."""

import errno
import fcntl
import socket
from contextlib import closing
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import contents, rugged
from hypothesis import given
from hypothesis import strategies as st

import mpiga
from mpiga.storage import Stream, folder, lock, writer


@given(st.sampled_from(["u1", "i4", "f8"]), st.integers(0, 700), st.sampled_from([1, 3, 1001]), st.integers(-1, 3))
def test_hdf5_accepts_our_checksums(dtype, rows, width, fill):
    data = np.random.default_rng(rows).integers(0, 256, (rows, width * np.dtype(dtype).itemsize), np.uint8)
    data = (data if fill > 0 else np.full_like(data, fill % 256)).view(dtype)
    parts = ({"genes": part} for part in np.array_split(data, 3))
    writer.write(Path("file.h5"), {}, {"table": Stream(rows, parts)})
    with h5py.File("file.h5") as file:
        assert file["table/genes"][()].tobytes() == data.tobytes()


def test_a_changed_byte_is_never_read_as_good():
    def read():
        with closing(folder.read(Path("run"), verify=True)) as stored:
            return stored.facts, stored.tree, stored.population[:], stored.pending[:]

    mpiga.minimize(rugged, [(0, 1)] * 3, algorithm={"population": 9}, stop={"evaluations": 30}, output="run", seed=1)
    Path("run/previous.h5").unlink(missing_ok=True)
    whole, expected, refused = Path("run/run.h5").read_bytes(), read(), 0
    for place in np.random.default_rng(0).choice(np.flatnonzero(np.frombuffer(whole, np.uint8)), 300):
        Path("run/run.h5").write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        try:
            np.testing.assert_equal(read(), expected)
        except mpiga.InputError:
            refused += 1
    assert refused > 250


def test_every_dataset_is_under_a_checksum():
    mpiga.minimize(rugged, [(0, 1)] * 3, stop={"evaluations": 30}, output="run")
    with h5py.File("run/run.h5") as file:
        names = []
        file.visit(names.append)
        for data in (file[name] for name in names if isinstance(file[name], h5py.Dataset)):
            assert data.fletcher32 or data.id.get_create_plist().get_layout() == h5py.h5d.COMPACT, data.name


@pytest.fixture(params=["no locks", "locks for each host"])
def poor_file_system(request, monkeypatch):
    def flock(*_):
        if request.param == "no locks":
            raise OSError(errno.ENOSYS, "not implemented")

    hosts = iter("abcdef")
    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(socket, "gethostname", lambda: next(hosts, "g"))
    monkeypatch.setattr(lock, "_BEAT_SECONDS", 0.02)
    monkeypatch.setattr(lock, "SILENCE_SECONDS", 0.5)


def test_a_live_holder_on_another_host_is_seen_and_a_dead_one_is_not(poor_file_system):
    first = folder.Folder(Path("run"))
    with pytest.raises(mpiga.InputError, match="another run is writing"):
        folder.Folder(Path("run"))
    left_by_a_kill = Path("run/lock").read_bytes()
    first.release()
    Path("run").mkdir()
    Path("run/lock").write_bytes(left_by_a_kill)
    second = folder.Folder(Path("run"))
    assert second.is_held
    second.release()


def test_a_run_that_has_lost_its_folder_writes_no_more():
    def take_over(result):
        if result.nit == 2:
            Path("run/lock").write_text("elsewhere 1234 0")
            seen.update(contents("run"))

    seen = {}
    with pytest.raises(mpiga.InputError, match="another run has taken over"):
        mpiga.minimize(rugged, [(0, 1)], checkpoint={"generations": 1}, callback=take_over, output="run")
    assert contents("run")["run.h5"] == seen["run.h5"]
