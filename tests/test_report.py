"""The plots and the page: what they hold, and how a browser shows them."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import perpend
from browser import chromium
from gallery import AWKWARD, PLAIN, gallery, table
from support import HOUSES, command, regression, write_csv

SVG = "{http://www.w3.org/2000/svg}"

# Okabe and Ito's colours, and greys.
SAFE_COLOURS = {"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"}
GREY = r"#(\w\w)\1\1|none|white|black"

# The labels that leave their picture, or cover another. Boxes have a margin around the letters.
BAD_LABELS = """[...document.querySelectorAll("svg")].flatMap(svg => {
    const frame = svg.getBoundingClientRect();
    const labels = [...svg.querySelectorAll("text")].filter(label => label.textContent.trim());
    const boxes = labels.map(label => label.getBoundingClientRect());
    const isClipped = a => a.left < frame.left || a.right > frame.right
        || a.top < frame.top || a.bottom > frame.bottom;
    const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
    const isBad = (a, k) => isClipped(a) || boxes.slice(k + 1).some(b => overlap(a, b));
    return labels.filter((_, k) => isBad(boxes[k], k)).map(label => label.textContent);
})"""
TABLES = """[...document.querySelectorAll("table")].map(
    table => [...table.rows].map(row => [...row.cells].map(cell => cell.textContent)))"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


def texts(svg):
    return ["".join(label.itertext()) for label in ElementTree.fromstring(svg).iter(SVG + "text")]


def test_the_report_loads_nothing_and_names_stay_text(browser, tmp_path):
    rows, page = pd.DataFrame(table(AWKWARD)), tmp_path / "fit.html"
    rows.to_csv(tmp_path / "t.csv", index=False)
    flags = ["-c", "* >= 0", "--test-size", "0.2", "--bootstrap", "20", "--report", page]
    done = command("fit", f"`{AWKWARD[0]}` ~ .", tmp_path / "t.csv", *flags)
    assert done.returncode == 0, done.stderr

    browser.open(page)
    requests = browser.seen("Network.requestWillBeSent")
    assert [it["request"]["url"] for it in requests] == [page.as_uri()]
    assert browser.seen("Log.entryAdded") == []
    assert browser.evaluate("document.querySelectorAll('script, img, link, iframe').length") == 0
    assert browser.evaluate("document.querySelectorAll('svg').length") >= 6
    assert browser.evaluate(BAD_LABELS) == []

    coefficients, accuracy, stability, columns, cases = browser.evaluate(TABLES)
    for shown in (coefficients, stability):
        assert [row[0].strip("`") for row in shown[2:]] == AWKWARD[1:]
    assert [row[:2] for row in accuracy[1:]] == [["training", "240"], ["test", "60"]]
    assert columns[0][1:3] == ["mean", "deviation"]
    row, actual, predicted, error = np.array(cases[1:], float).T
    assert len(row) == 10
    np.testing.assert_allclose(actual, rows[AWKWARD[0]][row - 1], rtol=1e-5)
    np.testing.assert_allclose(actual - predicted, error, atol=1e-4)


@pytest.mark.parametrize(
    "arguments",
    [(PLAIN,), (AWKWARD,), (PLAIN, 1e-30), (PLAIN, 1e12), (PLAIN, 1, -1e7)],
    ids=["plain", "awkward", "tiny", "huge", "far"],
)
def test_no_label_is_clipped_or_covered(browser, tmp_path, arguments):
    pictures = [plot.svg for plot in gallery(*arguments).values()]
    (tmp_path / "all.html").write_text("<meta charset=utf-8>" + "".join(pictures), "utf-8")
    browser.open(tmp_path / "all.html")
    assert browser.evaluate("document.querySelectorAll('svg').length") == 19
    assert browser.evaluate(BAD_LABELS) == []


def test_plots_are_valid_svg_in_safe_colours():
    plots = gallery(AWKWARD)
    for name, plot in plots.items():
        marks = list(ElementTree.fromstring(plot.svg).iter())
        colours = {mark.get(part, "none") for mark in marks for part in ("fill", "stroke")}
        assert {it for it in colours if not re.fullmatch(GREY, it)} <= SAFE_COLOURS, name
        assert not re.search("NaN|inf", "".join(mark.get("d", "") for mark in marks)), name
    assert set(AWKWARD[1:4]) <= set(texts(plots["rolling"].svg))


def drawn(svg, colour):
    """The corners of each path of a colour, in the picture's units, without the legend's."""
    [area] = [it for it in ElementTree.fromstring(svg).iter(SVG + "g") if it.get("clip-path")]
    paths = [it.get("d") for it in area if it.get("stroke") == colour]
    return [np.array(re.findall(r"[ML](\S+?) ([-\d.]+)", d), float) for d in paths]


def test_the_contour_plot_shows_the_problem_that_was_solved():
    X, y = regression(5, 50, 1)
    free = perpend.solve(X, y, intercept=True)
    limits = [f"x0 <= {free.coef[0] - 0.1}", "Intercept >= -100"]
    fit = perpend.solve(X, y, intercept=True, constraints=limits, method="gd", keep_coef=True)
    svg = fit.plot("contour", pair=("Intercept", "x0")).svg
    [[square], [diamond], [region], [rings]] = (
        drawn(svg, colour) for colour in ("#222222", "#d55e00", "#009e73", "#999999")
    )
    # The two optima fix the scale of both axes.
    known = np.array([[it.intercept, it.coef[0]] for it in (free, fit)])
    at_free, at_fit = square.mean(axis=0), diamond.mean(axis=0)

    def in_units(points):
        return known[0] + (points - at_free) * (known[1] - known[0]) / (at_fit - at_free)

    assert in_units(region)[:, 1].max() == pytest.approx(fit.coef[0], abs=1e-3)
    assert drawn(svg, "#0072b2")[-1][-1] == pytest.approx(at_fit, abs=0.2)
    rss = ((y - in_units(rings) @ np.c_[np.ones(50), X].T) ** 2).sum(axis=1)
    rises = (rss - free.rss).reshape(-1, 97) / (fit.rss - free.rss)
    np.testing.assert_allclose(rises / rises.mean(axis=1, keepdims=True), 1, atol=0.1)
    assert np.abs(rises.mean(axis=1) - 1).min() < 0.02


def test_the_command_and_python_draw_the_same_pictures(tmp_path):
    def saved(name, *arguments):
        done = command(*arguments, "--plot", f"{name}={tmp_path / 'plot.svg'}")
        assert done.returncode == 0, done.stderr
        return (tmp_path / "plot.svg").read_text("utf-8")

    job = ("price ~ .", HOUSES)
    fit = perpend.fit(*job, constraints=["age >= 0"])
    for name in ("predicted", "residuals", "histogram", "qq", "coefficients", "contour", "loss"):
        assert saved(name, "fit", *job, "-c", "age >= 0") == fit.plot(name, HOUSES).svg
    assert saved("rates", "lr-find", *job) == perpend.find_learning_rate(*job).plot().svg
    assert saved("coefficients", "path", *job) == perpend.path(*job).plot().svg
    assert saved("cv", "fit", *job, "--l1", "cv") == perpend.cross_validate(*job).plot().svg
    assert (
        saved("predicted", "compare", *job) == perpend.compare(*job).plot("predicted", HOUSES).svg
    )
    sweep = saved("objective", "sweep", *job, "--vary", "area <= ?", "--limits", "1,2,3")
    assert sweep == perpend.sweep(*job, "area <= ?", [1, 2, 3]).plot("objective").svg
    assert {"area", "green"} <= set(texts(saved("coefficients", "online", *job, "--window", "99")))
    assert "component2" in texts(saved("components", "nmf", HOUSES, "--rank", "2"))
    curve = ("curve", "price ~ a*area^b", HOUSES, "--start", "a=1,b=1")
    assert {"area", "price"} <= set(texts(saved("curve", *curve)))


def test_a_report_stays_small_however_large_the_fit(tmp_path):
    page = tmp_path / "fit.html"
    for shape, options in [((300_000, 2), {}), ((40, 20_000), {"l1": 1.0})]:
        X, y = regression(0, *shape)
        perpend.solve(X, y, **options).report(page, X, y, test=(X, y))
        assert page.stat().st_size < 1_000_000


@pytest.mark.filterwarnings("ignore::perpend.ConvergenceWarning")
@pytest.mark.parametrize(
    ("X", "y", "options"),
    [
        ([[1.0]], [2.0], {}),
        (np.ones((5, 1)), np.zeros(5), {"intercept": True, "lower": 1}),
        (np.empty((5, 0)), np.arange(5.0), {"intercept": True}),
        (np.eye(4), np.arange(4.0), {"lower": 0, "sum_to": 1}),
        (np.vander(np.arange(9.0), 3) * 1e150, np.arange(9.0) % 2 * 1e-150, {}),
        (*regression(0, 50, 3), {"method": perpend.GradientDescent(9.0), "keep_coef": True}),
    ],
)
def test_degenerate_fits_have_reports(X, y, options, tmp_path):
    fit, page = perpend.solve(X, y, **options), tmp_path / "fit.html"
    for rows in ([], [X, y]):
        fit.report(page, *rows)
        text = page.read_text("utf-8")
        assert f"Status: {fit.status}" in text
        assert "NaN" not in text
        assert all(texts(svg) for svg in re.findall("<svg.*?</svg>", text, re.S))


def test_a_report_without_rows_has_what_the_fit_remembers(tmp_path):
    perpend.fit("price ~ .", HOUSES).report(tmp_path / "fit.html")
    text, area = (tmp_path / "fit.html").read_text("utf-8"), pd.read_csv(HOUSES)["area"]
    for part in ("Standardised coefficients", f"{area.mean():.3f}", f"{area.std(ddof=0):.4f}"):
        assert part in text


def test_a_function_has_the_diagnosis_and_the_plot_of_its_formula(tmp_path):
    x = np.linspace(0, 4, 80)
    y = 3 * np.exp(-x) + 0.05 * np.sin(40 * x)
    formula = perpend.curve_fit("y ~ a*exp(-k*x)", {"x": x, "y": y}, start={"a": 1, "k": 2})
    function = perpend.curve_fit(lambda x, a, k: a * np.exp(-k * x), x, y, start=[1, 2])
    lines = []
    for fit in (formula, function):
        found = fit.diagnose(x, y, test=(x[:9], y[:9]))
        errors = np.abs(y - fit.predict(x))
        assert [found.training.mae, found.test.mae] == pytest.approx(
            [errors.mean(), errors[:9].mean()]
        )
        lines += drawn(fit.plot("curve", x, y).svg, "#d55e00")
        fit.report(tmp_path / "fit.html", x, y)
        assert "Fitted curve" in (tmp_path / "fit.html").read_text("utf-8")
    np.testing.assert_allclose(*lines, atol=0.11)


def test_several_targets_have_a_report_without_findings(tmp_path):
    files = [tmp_path / name for name in ("X.csv", "Y.csv", "fit.html")]
    for path, values in zip(files, regression(0, 20, 3, 2), strict=False):
        np.savetxt(path, values, delimiter=",")
    assert command("solve", *files[:2], "--report", files[2]).returncode == 0
    assert "2 targets" in files[2].read_text("utf-8")
    assert "single target" in command("solve", *files[:2], "--diagnose").stderr


def test_notebooks_show_a_table_and_a_picture():
    fit = perpend.fit(f"`{AWKWARD[0]}` ~ .", table(AWKWARD))
    cells = [it.text for it in ElementTree.fromstring(fit._repr_html_()).iter("td")]
    assert [name.strip("`") for name in cells[7::7]] == AWKWARD[1:]
    assert fit.plot("coefficients")._repr_svg_().startswith("<svg")
    assert "y1" in perpend.solve(*regression(0, 9, 2, 2))._repr_html_()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--plot", "pie=p.svg"], "choose from"),
        (["--plot", "qq=p.png"], ".svg"),
        (["--plot", "qq"], "loss=loss.svg"),
        (["--plot", "qq=p.svg", "--plot", "loss=p.svg"], "share"),
        (["--plot", "cv=p.svg"], "--l1 cv"),
        (["--plot", "contour=p.svg", "--pair", "x", "z"], "`z`"),
        (["--pair", "x", "Intercept"], "--report"),
        (["--report", "t.csv"], "t.csv"),
        (["--report", "m.json", "-o", "m.json"], "share a file with the model"),
        (["--level", "95"], "level"),
    ],
)
def test_bad_flags_name_their_cause(flags, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = write_csv(tmp_path / "t.csv", y=[1, 2, 4], x=[1, 2, 3]).read_text()
    done = command("fit", "y ~ x", "t.csv", *flags)
    assert done.returncode == 2
    assert cause in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == [before]


def test_a_fit_of_arrays_states_its_penalty(tmp_path):
    X, y = regression(0, 60, 2)
    assert "Penalty: l1 = 0.1 on raw" in perpend.solve(X, y, l1=0.1).summary()
    chosen = perpend.solve(X, y, l1="cv", standardize=True)
    chosen.save(tmp_path / "m.json")
    for fit in [chosen, perpend.load(tmp_path / "m.json")]:
        assert re.search("on standardized .*\nChosen by 5-fold", fit.summary())
    x = write_csv(tmp_path / "x.csv", a=X[:, 0], b=X[:, 1])
    flags = ["--l1", "cv", "--folds", "4", "--json"]
    found = json.loads(command("solve", x, write_csv(tmp_path / "y.csv", y=y), *flags).stdout)
    assert (found["cross_validation"]["folds"], found["standardize"]) == (4, False)
    assert found["l1"] == pytest.approx(perpend.cross_validate(X, y, folds=4).l1)
