"""The report and the interactive page, in a real browser."""

import contextlib
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import ROOT, python, rugged, started, two_objectives, write
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import mpiga
from mpiga import Stop, problems
from mpiga.core.streams import keys_for
from mpiga.interactive.pictures import as_picture
from mpiga.interactive.variation import VariationChoices
from mpiga.report import write_report
from mpiga.run.plan import Plan
from mpiga.study.runner import sweep

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]
ATTACK = "<script>document.title='run'</script>"


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on the PATH")
    with (
        sync_playwright() as driver,
        contextlib.closing(driver.chromium.launch(executable_path=program, args=QUIET)) as it,
    ):
        yield it


@pytest.fixture
def page(browser):
    with browser.new_page() as page:
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors


def opened(page, folder):
    """Returns the figures' names. The page must fetch nothing."""
    fetched = []
    page.on("request", lambda request: fetched.append(request.url[:5]))
    page.goto(write_report(Path(folder)).absolute().as_uri())
    assert set(fetched) <= {"file:", "data:"}
    assert fetched.count("file:") == 1
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    return page.locator("figure").evaluate_all("figures => figures.map(figure => figure.id)")


def test_a_torus_plays_and_its_figures_download(page):
    mpiga.maximize(problems.OneMax(), mpiga.Bits(80), model=mpiga.Cellular((20, 30)), stop=Stop(40), output="run")
    assert opened(page, "run") == ["convergence", "neighborhoods", "animation", "torus", "diversity", "time"]
    first = page.locator("#frame").get_attribute("src")
    page.click("text=Play")
    expect(page.locator("#generation")).not_to_have_text("Generation 0")
    page.click("text=Pause")
    page.locator("#slider").press("End")
    expect(page.locator("#generation")).to_have_text("Generation 40")
    assert page.locator("#frame").get_attribute("src") != first
    for form, start in (("PNG", b"\x89PNG"), ("SVG", b"<?xml")):
        with page.expect_download() as download:
            page.locator("#torus").get_by_text(form).click()
        assert Path(download.value.path()).read_bytes().startswith(start)


def test_names_stay_text_in_a_report(page):
    space = {ATTACK: (0, 1), r"$\bad$": ["=1+1", r"$\worse$"]}
    mpiga.minimize(lambda p: p[ATTACK], space, model=mpiga.Islands(3), stop=Stop(3), output="run")
    assert opened(page, "run") == ["convergence", "islands", "diversity", "parameters", "time"]
    assert (page.locator("script").count(), ATTACK in page.inner_text("body")) == (0, True)


def test_a_studys_report(page):
    weak = "weak.algorithm = { mutation = [], crossover = [] }"
    settings = f'settings = {{ "{ATTACK}".algorithm.kind = "portfolio", {weak} }}'
    job = "problem.builtin = 'sphere'\nspace.size = 2\n"
    job += f"stop = {{ evaluations = 900, target = 1e-6 }}\n[sweep]\nseeds = 6\n{settings}"
    sweep(write("study.toml", job), [], Path("study"), lambda *_: None, keep_values=False)
    assert opened(page, "study") == ["1-convergence", "1-spread"]
    assert page.locator(".tests td").all_inner_texts() == [ATTACK, "weak", "100%", f"{2 / 924:.2g}", "better"]
    assert "100% (61% to 100%)" in page.inner_text(".summary")
    assert "algorithm.kind" in page.inner_text(".differences")


@pytest.mark.parametrize(
    ("settings", "figure"),
    [
        ({"objective": two_objectives, "objectives": 2}, "front"),
        (
            {"objective": (tsp := problems.TSP(np.arange(18).reshape(9, 2) ** 2 % 17, "EUC")), "space": tsp.space},
            "tour",
        ),
        ({"stop": Stop(evaluations=3), "constraints": lambda x: 1}, "parameters"),
    ],
    ids=["front", "tour", "hardly begun"],
)
def test_figures_are_saved(settings, figure):
    mpiga.minimize(**{"objective": rugged, "space": [(0, 1)] * 2, "stop": Stop(2)} | settings, output="run")
    write_report(Path("run"), Path("figures"))
    with Image.open(f"figures/{figure}.png") as image:
        assert image.width > 1000
    assert Path(f"figures/{figure}.svg").exists()


def test_a_missing_extra_or_run_says_what_to_do():
    done = python("-c", "import sys, mpiga.cli; sys.modules['matplotlib'] = None; mpiga.cli.main()", "report", ".")
    assert (done.returncode, 'pip install ".[report]"' in done.stderr, "Traceback" in done.stderr) == (2, True, False)
    with pytest.raises(mpiga.InputError, match="Name the folder"):
        write_report(Path())


@contextlib.contextmanager
def breeding_page():
    with started("-m", "mpiga", "run", ROOT / "jobs/pictures.toml", "-o", "run", "--resume", "--seed=1") as process:
        address = re.search(r"http\S+", process.stdout.readline() or process.stderr.read())[0]
        listening = [c.laddr.ip for c in psutil.Process(process.pid).net_connections() if c.status == "LISTEN"]
        assert listening == ["127.0.0.1"]
        yield address
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0


def test_a_person_breeds_steps_back_and_resumes(page):
    def points():
        return mpiga.load("run").population

    with breeding_page() as address:
        for wrong in (address.partition("?")[0], address + "x", address.partition("?")[0] + "pictures/0/0"):
            assert page.request.get(wrong).status == 403
        page.goto(address.replace("127.0.0.1", "localhost"))  # as at the near end of a tunnel
        assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [256] * 12
        first = points()
        page.click("button:text('Breed')")
        expect(page.get_by_role("alert")).to_contain_text("at least one picture")
        page.get_by_alt_text("Candidate 2", exact=True).click()
        page.get_by_alt_text("Candidate 5").click()
        page.get_by_label("Keep").nth(7).check()
        page.select_option("[name=crossover]", "uniform")
        page.locator("[name=strength]").press("Home")
        page.click("button:text('Breed')")
        expect(page.locator("h1")).to_have_text("Generation 1")
        second = points()
        children = np.delete(second, 7, axis=0)
        assert (second[7] == first[7]).all()
        assert ((children == first[1]) | (children == first[4])).all()
        assert 0.3 < (children == first[1]).mean() < 0.7
        page.click("text=Back")
        expect(page.locator("h1")).to_have_text("Generation 0")
    with breeding_page() as address:
        page.goto(address)
        assert (points() == first).all()
        page.click("text=Forward")
        expect(page.locator("h1")).to_have_text("Generation 1")
        assert (points() == second).all()


@pytest.mark.parametrize(
    "space", [mpiga.Bits(200), mpiga.Reals((0, 1), 40), mpiga.Permutation(40)], ids=lambda s: s.kind
)
def test_every_operator_on_offer_works_and_strength_matters(space):
    offers, parents = (
        VariationChoices(Plan.of(space=space, algorithm="generational")),
        space.sample(keys_for(1, 0, 0, np.arange(2))),
    )
    for pair in [(name, "none") for name in offers.crossovers] + [("none", name) for name in offers.mutations]:
        assert len(space.encode(space.decode(offers.breed(parents, 5, 1, 1, *pair, 0.5), batch=False))) == 5
    children = (offers.breed(parents[:1], 50, 1, 1, "automatic", "automatic", strength) for strength in (0, 0.3, 0.9))
    none, weak, strong = (space.distances(genes, parents[:1].repeat(50, axis=0)).mean() for genes in children)
    assert 0 == none < 2 * weak < strong


def test_rendered_text_stays_text():
    assert b"&lt;script&gt;" in as_picture(ATTACK)[0]
    assert as_picture("<svg></svg>") == (b'<svg xmlns="http://www.w3.org/2000/svg"></svg>', "image/svg+xml")
    with pytest.raises(mpiga.InputError, match="render should return"):
        as_picture(sys)
