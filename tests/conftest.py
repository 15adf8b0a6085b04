import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from radiomorph import load_model
from radiomorph.core.labels import FOUR_CLASSES
from radiomorph.data.simulator.cutouts import simulate, write_simulated
from radiomorph.models.caffe.locate import find_caffe, find_program

ROOT = Path(__file__).resolve().parents[1]

NO_DATA = "the real images are not in ../shared/data"  # the one skip that CI allows
settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true" and NO_DATA not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"a skip fails in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def real_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(NO_DATA)
    return folder


@pytest.fixture(scope="session")
def caffe():
    if find_program() is None:
        pytest.skip("Caffe is not installed: run make caffe")
    return find_caffe()


@pytest.fixture(scope="session")
def shipped():
    return load_model("fused")


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """A folder for each class, with ten raw cutouts in each."""
    folder = tmp_path_factory.mktemp("simulated")
    write_simulated(folder, 10)
    return folder


@pytest.fixture
def galaxy():
    return simulate("FRII", np.random.default_rng(1))


@pytest.fixture(scope="session")
def four_classes(tmp_path_factory):
    """As ``simulated``, with compact sources too."""
    folder = tmp_path_factory.mktemp("four")
    write_simulated(folder, 10, seed=1, labels=FOUR_CLASSES)
    return folder


@pytest.fixture(scope="session")
def classifier():
    return load_model()


@pytest.fixture
def page():
    """A tab in a real browser. A script's error fails the test."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        tab, errors = browser.new_page(), []
        tab.on("pageerror", lambda error: errors.append(error))
        yield tab
        browser.close()
    assert not errors
