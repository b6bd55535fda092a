"""Cities and start points as pandas, NumPy and R write them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import write

import mpiga
from mpiga.problems import read_cities

POINTS = np.array([[0.5, 1.25], [3, -4], [2, 7.75], [6, 2.5]])
FRAME = pd.DataFrame(POINTS)


def start_points(path, space=((-9, 9), (-9, 9))):
    """The population has room for just the points, so one more would be refused."""
    return mpiga.Optimizer(list(space), algorithm=mpiga.Generational(len(POINTS)), x0=path).ask()[1]


def cities(path):
    return read_cities(path).data


def as_r_writes(path, titles, *, row_names):
    rows = [[f'"{number}"', f"{x:g}", f"{y:g}"] for number, (x, y) in enumerate(POINTS, 1)]
    lines = [[f'"{title}"' for title in ("", *titles)], *rows]
    write(path, "".join(",".join(line if row_names else line[1:]) + "\n" for line in lines))


def in_two_parts(path, _):
    FRAME[:2].to_csv(path)
    FRAME[2:].to_csv(path, mode="a")


WRITERS = {
    "pandas": lambda path, _: FRAME.to_csv(path),
    "pandas, named index": lambda path, _: FRAME.to_csv(path, index_label="id"),
    "pandas, text index": lambda path, _: FRAME.set_axis(list("abcd")).to_csv(path),
    "pandas, one more column": lambda path, _: FRAME.assign(weight=1).to_csv(path, index=False),
    "pandas, decimal commas": lambda path, _: FRAME.to_csv(path, sep=";", decimal=","),
    "pandas, no header": lambda path, _: FRAME.to_csv(path, index=False, header=False),
    "pandas, named columns": lambda path, names: FRAME.set_axis(names, axis=1).to_csv(path),
    "pandas, appended": in_two_parts,
    "numpy": lambda path, _: np.savetxt(path, POINTS),
    "numpy, titles": lambda path, names: np.savetxt(path, POINTS[:, ::-1], header=" ".join(names[::-1])),
    "numpy, commas": lambda path, names: np.savetxt(path, POINTS[:, ::-1], delimiter=",", header=",".join(names[::-1])),
    "numpy, comment": lambda path, _: np.savetxt(path, POINTS, delimiter=",", header="trial 3,2024\nin meters"),
    "numpy, numbered": lambda path, _: np.savetxt(path, POINTS, delimiter=",", header="0,1"),
    "numpy, aligned": lambda path, _: np.savetxt(path, POINTS, fmt="%8.2f", header="4 points"),
    "r, matrix": lambda path, _: as_r_writes(path, ["V1", "V2"], row_names=True),
    "r, no row names": lambda path, _: as_r_writes(path, ["V1", "V2"], row_names=False),
    "r, frame": lambda path, _: as_r_writes(path, ["X1", "X2"], row_names=True),
    "r, named columns": lambda path, names: as_r_writes(path, names, row_names=True),
}
each_reader = pytest.mark.parametrize("read", [cities, start_points])


@each_reader
@pytest.mark.parametrize("writer", WRITERS.values(), ids=WRITERS)
def test_the_points_are_those_that_were_written(read, writer):
    writer("a.csv", ["x", "y"] if read is cities else ["x0", "x1"])
    np.testing.assert_array_equal(read("a.csv"), POINTS)


@each_reader
def test_a_header_that_could_be_a_point_is_refused(read):
    FRAME.to_csv("a.csv", index=False)
    with pytest.raises(mpiga.InputError, match=r"a\.csv, line 1: this may be a .* header that pandas writes"):
        read("a.csv")


def test_a_header_that_is_outside_the_space_is_left_out():
    FRAME.to_csv("a.csv", index=False)
    np.testing.assert_array_equal(start_points("a.csv", [(0.1, 9), (-9, 9)]), POINTS)


@pytest.mark.parametrize(
    ("read", "start"),
    [(cities, "x,y\n0,1"), (start_points, "x0,x1\n0,1"), (cities, "0.0,1.0"), (start_points, "0.0,1")],
)
def test_a_first_point_at_0_1_can_be_given(read, start):
    assert read(write("a.csv", f"{start}\n2,3\n4,5\n6,7\n")).tolist() == [[0, 1], [2, 3], [4, 5], [6, 7]]


@each_reader
@pytest.mark.parametrize(
    "text",
    [
        ",0,1,2\n0,1,2,3\n1,4,5,6\n",
        '"","x"\n"1",0.5\n"2",0.25\n',
        "#DIV/0!,1\n2,3\n4,5\n",
        "1,\n2,3\n4,5\n",
    ],
    ids=["a column too many", "an index and one column", "a spreadsheet's error", "a first row cut short"],
)
def test_no_row_or_column_is_dropped_or_added_silently(read, text):
    with pytest.raises(mpiga.InputError, match=r"a\.csv"):
        read(write("a.csv", text))


@pytest.mark.parametrize(("read", "titles"), [(cities, '"x","y"'), (start_points, '"x0","x1"')])
def test_row_names_with_no_title_are_refused(read, titles):
    with pytest.raises(mpiga.InputError, match="line 2: there are more cells than"):
        read(write("a.csv", f'{titles}\n"1",2,3\n"2",4,5\n'))


def test_text_with_semicolons_does_not_change_the_separator():
    Path("a.csv").write_text("x,y,note\n1,2,a; b\n3,4,c; d\n")
    assert cities("a.csv").tolist() == [[1, 2], [3, 4]]
