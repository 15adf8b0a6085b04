"""The layout, and the examples in the docs."""

import ast
import doctest
import re
import subprocess
import sys

import radiomorph
from radiomorph.core.labels import FOUR_CLASSES
from radiomorph.data.simulator.cutouts import write_simulated
from support import ROOT
from support import radiomorph as command

PACKAGE = ROOT / "python/radiomorph"


def test_imports_run_one_way():
    order = re.findall(r"(?m)^\| `(\w+)/`", (ROOT / "docs/design.md").read_text())
    assert sorted(order) == sorted(path.parent.name for path in PACKAGE.glob("*/__init__.py"))
    for path in PACKAGE.glob("*/**/*.py"):
        allowed = {*order[: order.index(path.relative_to(PACKAGE).parts[0]) + 1], "__version__"}
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), path
                start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for parts in (f"{start}{alias.name}".split(".") for alias in node.names):
                    assert parts[0] != "radiomorph" or parts[1] in allowed, (path, parts)


def test_the_tutorial_runs(tmp_path):
    blocks = re.findall(
        r"(?s)```(console|python)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text()
    )
    shell = "".join(
        f"{line[2:]}\n" for kind, block in blocks for line in block.splitlines() if line[:2] == "$ "
    )
    script = "".join(block for kind, block in blocks if kind == "python")
    here = f'radiomorph() {{ "{sys.executable}" -m radiomorph "$@"; }}\n'
    subprocess.run(["bash", "-ec", here + shell], cwd=tmp_path, check=True)
    said = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    right, chosen = map(int, re.search(r"(\d+) of (\d+)", said).groups())
    assert right >= 0.85 * chosen > 10
    assert (tmp_path / "sizes.png").exists()


def test_the_reference_is_current_and_its_examples_run(tmp_path, monkeypatch):
    made = subprocess.check_output([sys.executable, ROOT / "docs/make_reference.py"], text=True)
    assert made == (ROOT / "docs/reference.md").read_text()
    monkeypatch.chdir(tmp_path)
    write_simulated(tmp_path / "cutouts", 1, labels=FOUR_CLASSES)
    command("simulate", ".", "--side", 600)
    radiomorph.survey("mosaic.fits", output="classified.fits")
    runner = doctest.DocTestRunner()
    for name in radiomorph.__all__:
        text = getattr(radiomorph, name).__doc__
        runner.run(
            doctest.DocTestParser().get_doctest(text, {"radiomorph": radiomorph}, name, None, 0)
        )
    assert (runner.failures, runner.tries > 8) == (0, True)
