"""The report, opened in a browser."""

import os
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from support.models import SENTENCES
from support.studies import run, sentences, study_of, table

NAME = "<script>alert(1)</script> $x$"


@pytest.fixture
def page():
    browser_path = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    )
    if not browser_path:
        assert not os.environ.get("CI"), "CI must have Chromium"
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=browser_path).new_page(
            viewport={"width": 1280, "height": 720}
        )


def opened(page):
    events = []
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", events.append)
    page.on("dialog", events.append)
    page.on(
        "request",
        lambda request: request.url.startswith(("file:", "data:")) or events.append(request.url),
    )
    page.goto(Path("results/report.html").resolve().as_uri())
    assert events == []
    return page


def test_a_leak_is_on_the_first_screen_and_names_show_as_typed(here, page):
    rng, passage = np.random.default_rng(0), np.arange(120) // 4
    responses = {
        s: rng.standard_normal((30, 64))[passage] + rng.standard_normal((120, 64))
        for s in ("=a", "$\\frac{$")
    }
    np.save("xyz.npy", 4.0 * np.argwhere(np.ones((4, 4, 4))) - [50, 30, 0])
    dataset = sentences() | {"simulated": True, "coordinates": "xyz.npy", "space": "mni"}
    study = study_of(
        dataset,
        responses,
        {NAME: rng.standard_normal((2, 30, 40))[:, passage], "_other": rng.random((120, 3))},
        fold_by="shuffled",
    )
    run(
        study | {"title": NAME, "experiments": {"../" + NAME: study["experiments"]["e"]}},
        "write_report",
    )
    warning = opened(page).get_by_text("The autocorrelation baseline rivals the models")
    assert warning.bounding_box()["y"] < 600
    assert page.title() == NAME and page.get_by_role("cell", name=NAME, exact=True).count() > 0
    assert (
        page.locator("script").count() == 0 and page.get_by_text("simulated responses").count() > 0
    )
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
    assert set(table()["subject"]) == {"'=a", "$\\frac{$"}
    (mean,) = Path("results/maps").glob("*/+3Cscript*/r.mean.nii.gz")
    assert nibabel.load(mean).affine[:3, 3].tolist() == [-50, -30, 0]


def test_a_score_that_is_only_length_is_called_that(here, page):
    rng, length = (
        np.random.default_rng(0),
        np.array([[len(text.split())] for text in SENTENCES], float),
    )
    run(
        study_of(
            sentences(),
            {"a": length + 2 * rng.standard_normal((120, 5))},
            {"m": length + rng.standard_normal((120, 8))},
        ),
        "write_report",
    )
    assert (
        opened(page)
        .get_by_text("Word count and the other confounds explain most of the raw score")
        .is_visible()
    )
    assert page.get_by_text("rivals the models").count() == 0
