"""Finding the user's own Caffe, or else the private copy."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from radiomorph.core.errors import RadiomorphError, blaming

_PLACES_UNDER_ROOT = ("build/tools/caffe", "tools/caffe", "bin/caffe")  # make, cmake, installed
_HOW_TO_GET = "Set CAFFE_ROOT to your own, or run `make caffe` (or `radiomorph install-caffe`)."


@dataclass(frozen=True)
class Caffe:
    program: Path
    version: str

    @property
    def is_nvidia(self) -> bool:
        """NVIDIA numbers its fork 0.13 to 0.17. BVLC's releases are 1.0.0 and its candidates."""
        return self.version.startswith("0.")

    def __str__(self) -> str:
        return f"{'NVIDIA' if self.is_nvidia else 'BVLC'} Caffe {self.version}"


def private_prefix() -> Path:
    """Where the private copy lives. Every checkout and install of one user shares it."""
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache) / "radiomorph" / "caffe"


def installed_marker() -> Path:
    return private_prefix() / "installed"


def find_program() -> Path | None:
    """The ``caffe`` under CAFFE_ROOT, else on PATH, else the private one."""
    if root := os.environ.get("CAFFE_ROOT"):
        for place in _PLACES_UNDER_ROOT:
            if (Path(root) / place).is_file():
                return (Path(root) / place).absolute()
        raise RadiomorphError(
            f"CAFFE_ROOT is {root}, which holds none of {', '.join(_PLACES_UNDER_ROOT)}. "
            "Build Caffe there, or unset it."
        )
    if on_path := shutil.which("caffe"):
        return Path(on_path).absolute()
    return private_prefix() / "bin" / "caffe" if installed_marker().exists() else None


def find_caffe() -> Caffe:
    program = find_program()
    if program is None:
        raise RadiomorphError(f"found no Caffe. {_HOW_TO_GET}")
    with blaming(program):
        reply = subprocess.run([program, "--version"], capture_output=True, text=True)
        said = reply.stdout + reply.stderr
        if match := re.search(r"version (\d+\.\d+\S*)", said):
            return Caffe(program, match[1])
        raise RadiomorphError(f"gives no version ({said.strip()[-200:]}). {_HOW_TO_GET}")


def find_pycaffe() -> tuple[str, dict[str, str]]:
    """A Python that can import caffe, and the environment in which it can."""
    environment = {**os.environ, "GLOG_minloglevel": "2"}
    if root := os.environ.get("CAFFE_ROOT"):
        paths = [str(Path(root).absolute() / "python"), os.environ.get("PYTHONPATH", "")]
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    if chosen := os.environ.get("CAFFE_PYTHON"):
        candidates = [chosen]
    else:
        program = find_program()
        candidates = [str(program.with_name("python"))] if program else []
        candidates += [sys.executable, "python3", "python", "/usr/bin/python3", "python2"]
        candidates += [str(private_prefix() / "bin" / "python")]
    causes = []
    for python in filter(None, map(shutil.which, candidates)):
        probe = [python, "-c", "import caffe; caffe.Net"]
        reply = subprocess.run(probe, env=environment, capture_output=True, text=True)
        if reply.returncode == 0:
            return str(Path(python).absolute()), environment
        cause = reply.stderr.strip().rpartition("\n")[2]
        if not re.search(r"No module named '?caffe'?$", cause):
            causes.append(f" {python} says: {cause}.")
    raise RadiomorphError(
        f"found no Python that imports caffe.{''.join(causes[:1])} "
        f"Name one in CAFFE_PYTHON. {_HOW_TO_GET}"
    )
