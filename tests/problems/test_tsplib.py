import csv
from pathlib import Path

import numpy as np
import pytest
from helpers import write
from hypothesis import given
from hypothesis import strategies as st

import mpiga
from mpiga import InputError, minimize
from mpiga.job import load_job
from mpiga.problems import TSP, read_tsplib

SQUARE = "NAME: square\nTYPE: TSP\nDIMENSION: 4\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n"
SQUARE += "1 0 0\n2 30 0\n3 30 40\n4 0 40\nEOF\n"


def test_published_tours_have_their_published_lengths(data):
    with (data / "optima.csv").open() as file:
        optima = {row["file"]: float(row["optimum"]) for row in csv.DictReader(file)}
    tours = sorted((data / "tsplib").glob("*.opt.tour"))
    assert len(tours) == 12
    for path in tours:
        name = f"tsplib/{path.name.partition('.')[0]}.tsp"
        words = path.read_text().partition("TOUR_SECTION")[2].split()
        tour = np.array(words[: words.index("-1")], int) - 1
        assert read_tsplib(data / name)(tour) == optima[name], name


def test_every_file_is_read_and_its_first_tours_are_near_its_optimum(data):
    with (data / "optima.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["file"].startswith("tsplib/")]
    assert len(rows) == len(list((data / "tsplib").glob("*tsp")))
    for row in rows:
        problem = read_tsplib(data / row["file"])
        result = minimize(problem, problem.space, algorithm={"population": 8}, stop={"generations": 1}, seed=1)
        assert 1 <= result.fun / float(row["optimum"]) < 1.25, row["file"]


@pytest.mark.parametrize(("name", "length"), [("pcb442", 221440), ("gr666", 423710), ("att532", 309636)])
def test_the_check_values_of_the_specification(data, name, length):
    problem = read_tsplib(data / "tsplib" / f"{name}.tsp")
    assert problem(np.arange(problem.space.size)) == length


@pytest.mark.parametrize(
    ("metric", "far", "length"),
    [
        *[("EUC_2D", "1 1", 1), ("CEIL_2D", "1 1", 2), ("MAN_2D", "1.3 -2.3", 4), ("MAX_2D", "1 -2.5", 3)],
        *[("ATT", "10 10", 5), ("EUC_3D", "2 3 6", 7), ("MAN_3D", "2 3 6", 11), ("MAX_3D", "2 3 6", 6)],
    ],
)
def test_metrics(metric, far, length):
    origin = " ".join("0" for _ in far.split())
    path = write("a.tsp", f"DIMENSION: 2\nEDGE_WEIGHT_TYPE: {metric}\nNODE_COORD_SECTION\n1 {origin}\n2 {far}")
    assert read_tsplib(path)([0, 1]) == 2 * length


@given(
    side=st.sampled_from(["UPPER", "LOWER"]),
    diagonal=st.sampled_from(["", "_DIAG"]),
    order=st.sampled_from(["ROW", "COL"]),
    size=st.integers(2, 7),
    separator=st.sampled_from([" ", "\n", "\t"]),
)
def test_every_triangular_layout(side, diagonal, order, size, separator):
    matrix = np.random.default_rng(size).integers(1, 999, (size, size))
    matrix = np.triu(matrix, 1) + np.triu(matrix, 1).T
    places = [(a, b) if order == "ROW" else (b, a) for a in range(size) for b in range(size)]
    listed = [matrix[i, j] for i, j in places if (diagonal if i == j else (i < j) == (side == "UPPER"))]
    header = f"DIMENSION: {size}\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: {side}{diagonal}_{order}\n"
    path = write("a.tsp", f"{header}EDGE_WEIGHT_SECTION\n{separator.join(map(str, listed))}")
    np.testing.assert_array_equal(read_tsplib(path).data, matrix)


def test_an_asymmetric_tour_has_a_direction():
    problem = TSP([[9999, 1, 50], [60, 9999, 2], [3, 70, 9999]])
    assert list(problem([[0, 1, 2], [2, 1, 0]])) == [6, 180]
    with pytest.raises(InputError, match="cities 0 to 2"):
        problem([1, 2, 3])


@pytest.mark.parametrize(
    "text",
    [
        SQUARE.replace("\n", "\r\n"),
        SQUARE.replace("\n", "\r"),
        "\ufeff" + SQUARE,
        SQUARE.lower(),
        SQUARE.replace(" ", "\t").replace(":", " :"),
        SQUARE.replace("\n", " \n\n  "),
        SQUARE.removesuffix("\nEOF\n"),
        SQUARE.replace("2 30 0\n3 30 40\n", "3 3e1 4.0e+01\n2 30 0\n"),
        "COMMENT: one\nCOMMENT: Gr\u00f6tschel\n" + SQUARE,
    ],
)
def test_files_as_people_save_them(text):
    Path("a.tsp").write_bytes(text.encode())
    assert read_tsplib("a.tsp").data.tolist() == [[0, 0], [30, 0], [30, 40], [0, 40]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("4 0 40\nEOF\n", "", "line 8: DIMENSION is 4, but the section ends after 3 cities; is the file truncated"),
        (" 40\nEOF\n", "", "line 9: expected a city's number and 2 coordinates"),
        ("DIMENSION: 4", "DIMENSION: 1000000000", "DIMENSION is 1000000000"),
        ("DIMENSION: 4", "DIMENSION: four", "line 3"),
        ("DIMENSION: 4\n", "", "DIMENSION is missing"),
        ("DIMENSION", "DIMENSON", "did you mean 'DIMENSION'"),
        ("3 30 40", "2 30 40", "line 8: cities must be numbered 1 to 4"),
        ("3 30 40", "3 30,5 40", "line 8: expected a number, but found '30,5'"),
        ("3 30 40", "3 nan 40", "line 8: numbers must be finite"),
        ("TYPE: TSP", "TYPE: CVRP", "TYPE CVRP is not supported"),
        ("EUC_2D", "XRAY1", "XRAY1 is not supported"),
        ("EOF", "FIXED_EDGES_SECTION\n1 2\n-1", "fixed edges"),
    ],
)
def test_damage_is_named(old, new, message):
    with pytest.raises(InputError, match=message):
        read_tsplib(write("a.tsp", SQUARE.replace(old, new)))


@given(st.integers(0, SQUARE.index("4 0 40") + 4))
def test_a_file_cut_anywhere_before_its_last_number_is_refused(length):
    with pytest.raises(InputError):
        read_tsplib(write("a.tsp", SQUARE[:length]))


@given(
    cities=st.lists(st.tuples(*[st.floats(-1e9, 1e9)] * 2), min_size=1, max_size=6),
    mark=st.sampled_from(["", "\ufeff"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r", "\n\n", " \t\r\n"]),
    gap=st.sampled_from([" ", "\t", "   "]),
    case=st.sampled_from([str.upper, str.lower, str.title]),
    ending=st.sampled_from([[], [""], ["EOF"], ["EOF", "", ""]]),
)
def test_any_mix_of_habits_reads_the_same(cities, mark, line_end, gap, case, ending):
    head = [f"DIMENSION{gap}:{gap}{len(cities)}", "EDGE_WEIGHT_TYPE:EUC_2D", "NODE_COORD_SECTION"]
    rows = [gap + gap.join(map(repr, (number, *city))) for number, city in enumerate(cities, 1)]
    Path("a.tsp").write_bytes((mark + case(line_end.join(head + rows + ending))).encode())
    assert read_tsplib("a.tsp").data.tolist() == list(map(list, cities))


@given(st.integers(0, len(SQUARE)), st.integers(0, 5), st.text(max_size=4))
def test_any_edit_is_read_or_refused_with_the_files_name(place, length, text):
    Path("a.tsp").write_bytes((SQUARE[:place] + text + SQUARE[place + length :]).encode())
    try:
        outcome = np.isfinite(read_tsplib("a.tsp").data).all()
    except InputError as error:
        outcome = str(error).startswith("a.tsp")
    assert outcome


def test_coordinates_that_rounding_would_erase_are_refused():
    rows = "".join(f"{i + 1} {i / 20} {i % 3 / 3}\n" for i in range(20))
    with pytest.raises(mpiga.InputError, match=r"rounds each distance.*CSV"):
        read_tsplib(write("a.tsp", f"DIMENSION: 20\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n{rows}"))


@pytest.mark.parametrize(
    ("text", "length"),
    [
        ("0,0\n0.3,0.4\n", 0.5),
        ("\ufeffMy stops\r\n\r\nName;Y;X\r\nA;0;0\r\nB;0,3;0,4\r\n", 0.5),
        ("x\ty\tz\n0\t0\t0\n1\t2\t2\n", 3),
        ("Longitude,Latitude\n10,0\n77,90\n", 6371 * np.pi / 2),
    ],
)
def test_a_spreadsheet_of_cities(text, length):
    Path("a.csv").write_bytes(text.encode())
    assert mpiga.problems.read_cities("a.csv")([0, 1]) == pytest.approx(2 * length)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "1,0,0\n2,1,1",
        "a,b\n1,2",
        "x,y\n1,\n",
        "lat,lon\n100,0",
        "x,y\n1,nan",
        "n,x,y\nA,1,2\nTotal,1,2",
        "x;y\n1.030;2,5",
    ],
)
def test_a_spreadsheet_that_is_unclear(text):
    with pytest.raises(mpiga.InputError, match=r"a\.csv"):
        mpiga.problems.read_cities(write("a.csv", text))


@pytest.mark.parametrize("heading", ["x,y", "lat,lon"])
def test_cities_on_a_small_circle_are_visited_in_turn(heading):
    angles = np.random.default_rng(0).permutation(60) * 2 * np.pi / 60
    rows = "".join(f"{0.01 * np.cos(angle)},{0.01 * np.sin(angle)}\n" for angle in angles)
    task = load_job(write("a.csv", f"{heading}\n{rows}"))
    result, unit = mpiga.minimize(task.function, task.plan.space, seed=1), 1 if "x" in heading else 6371 * np.pi / 180
    assert result.fun == pytest.approx(unit * 0.01 * 120 * np.sin(np.pi / 60), rel=1e-6)
