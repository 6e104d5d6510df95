"""The structure of the pages and figures."""

import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree.ElementTree import TreeBuilder

import matplotlib
import modeweave as mw
import numpy as np
import pytest
import xarray as xr
from helpers import full, random_dense

matplotlib.use("agg")
NM = np.linspace(250, 450, 61)


class Page(HTMLParser):
    """Fails on a tag that is left open or closed out of turn."""

    def __init__(self, text):
        super().__init__()
        self.tree, self.open = TreeBuilder(), []
        self.feed(text)
        assert not self.open
        self.root = self.tree.close()

    def handle_starttag(self, tag, attributes):
        if tag == "img":
            assert dict(attributes)["src"].startswith("data:")
        elif tag != "meta":
            self.open.append(tag)
            self.tree.start(tag, dict(attributes))

    def handle_endtag(self, tag):
        assert self.open.pop() == tag
        self.tree.end(tag)

    def handle_data(self, text):
        self.tree.data(text)

    def section(self, title):
        return next(s for s in self.root.iter("section") if s.find("h2").text.strip() == title)


def text_of(element):
    return " ".join(element.itertext())


@pytest.fixture
def spectra():
    rng = np.random.default_rng(0)
    peaks = np.exp(-(((NM[:, None] - [300, 380]) / 25) ** 2))
    cells = full([2, 1], [rng.random((12, 2)), peaks, rng.random((4, 2))])
    cells += 0.005 * rng.standard_normal(cells.shape)
    cells[7] += 0.05 * rng.standard_normal(cells[7].shape)
    coords = {"sample": [f"<s{n}>" for n in range(12)], "nm": NM, "dose": np.arange(4) / 3 + 3}
    return xr.DataArray(cells, coords, list(coords))


def report_of(model, x, folder):
    model.report(folder / "page.html", x)
    return Page((folder / "page.html").read_text())


def test_a_spectrum_is_a_curve_on_its_own_axis(spectra, tmp_path):
    page = report_of(mw.cp(spectra, 2, nonnegative=True), spectra, tmp_path)
    samples, nm, _ = page.section("Component 1").find("div")
    assert len(samples.findall(".//circle")) == 12 and nm.find("table") is None
    assert len(nm.find(".//polyline").get("points").split()) == len(NM)
    assert "peak at 300" in text_of(nm) and {"250", "450"} <= set(nm.itertext())
    shares = re.findall(r"share (\d+)%", words := " ".join(map(text_of, page.root.iter("section"))))
    assert len(shares) == 2 and sum(map(int, shares)) == pytest.approx(100, abs=1)
    assert not re.search(r"\.\d{6}", words)
    assert "core consistency 100" in text_of(page.root)


def test_the_odd_sample_is_highest(spectra, tmp_path):
    points = report_of(mw.cp(spectra, 2), spectra, tmp_path).section("Odd samples").iter("circle")
    assert min(points, key=lambda point: float(point.get("cy"))).find("title").text == "<s7>"


def test_no_text_leaves_its_chart(spectra, tmp_path):
    centred = spectra * np.sin(spectra.nm / 5)
    page = report_of(mw.cp(centred, 2), centred, tmp_path)
    texts = list(page.root.iter("text"))
    assert any(text.text.startswith("-") for text in texts)
    for text in texts:
        width = 6.4 * len(text.text)
        left = float(text.get("x")) - width / (1 if text.get("text-anchor") == "end" else 2)
        assert -0.1 <= left <= 300.1 - width


def test_the_page_gives_the_fit_s_warnings(tmp_path):
    with pytest.warns(UserWarning, match="converged"):
        mw.cp(random_dense((6, 5, 4)), 3, max_iters=2).save(tmp_path / "m.npz")
    page = report_of(mw.load(tmp_path / "m.npz"), None, tmp_path)
    assert "had not converged" in text_of(page.section("Warnings"))


def test_tucker_s_page_shows_its_core(spectra, tmp_path):
    page = report_of(mw.tucker(spectra, (2, 2, None)), spectra, tmp_path)
    assert len(page.section("Core").findall(".//tr")) == 11
    assert len(page.section("nm").findall(".//polyline")) == 2


def test_the_commands_write_pages_from_an_array(cli, spectra):
    np.save("x.npy", spectra)
    cli.json(
        *["cp", "x.npy", "--rank", "2", "--modes", "sample,nm=250:450,dose", "--report", "cp.html"]
    )
    assert "peak at 380" in text_of(Page(Path("cp.html").read_text()).root)
    best = cli.json(*["rank", "x.npy", "--ranks", "1:3", "--report", "rank.html"])["best"]
    page = Page(Path("rank.html").read_text())
    assert f"{best} (recommended)" in text_of(page.section("Figures"))
    assert len(page.section("By rank").findall(".//svg")) == 4


@pytest.mark.parametrize("fit", [mw.cp, mw.tucker])
def test_a_notebook_and_a_figure_show_each_component(fit, spectra):
    model = fit(spectra, 2)
    assert "<s7>" not in model._repr_html_()
    assert len(list(Page(model._repr_html_()).root.iter("polyline"))) >= 4
    figure = model.plot()
    assert [on.get_title() for on in figure.axes[:3]] == ["sample", "nm", "dose"]
    np.testing.assert_array_equal(
        figure.axes[4].lines[0].get_xydata().T, [NM, model.factors[1][:, 1]]
    )
