"""Installing a private BVLC Caffe 1.0 (CPU) from conda-forge, with no need for conda."""

import asyncio
import platform
import subprocess
import sys
from pathlib import Path

from radiomorph.core.errors import RadiomorphError, needing_extra
from radiomorph.models.caffe.locate import installed_marker, private_prefix

CHANNEL = "conda-forge"
# This build's own pins no longer solve, and the builds that do solve have a broken OpenCV link.
# So its libraries are solved alone, and it is added to them as it is.
CAFFE = "caffe ==1.0 py38h651ffd7_210"
LIBRARIES = (
    "python=3.8 libopencv=4.3 boost=1.72.0 protobuf=3.12 glog=0.4 gflags=2.2 hdf5=1.10.6 "
    "leveldb=1.18 lmdb libopenblas scikit-image=0.16 numpy<1.24"
)
_SOLVE = f"import sys, {__name__} as module; module._solve_and_install(sys.argv[1])"


def install_private_caffe() -> None:
    """Install about 1.6 GB under the user's cache folder."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise RadiomorphError(
            "conda-forge has Caffe only for Linux on x86-64. "
            "Build your own and set CAFFE_ROOT, or train with ENGINE=torch."
        )
    with needing_extra("caffe"):
        import rattler  # noqa: F401
    # In a process of its own, since rattler's errors share no base class to catch.
    command = [sys.executable, "-c", _SOLVE, str(private_prefix())]
    reply = subprocess.run(command, stderr=subprocess.PIPE, text=True)
    if reply.returncode:
        cause = reply.stderr.strip().rsplit("\n", 1)[-1]
        raise RadiomorphError(
            f"could not install Caffe from {CHANNEL} ({cause}). "
            "Check the network and the disk, or set CAFFE_ROOT to your own."
        )
    installed_marker().write_text(CAFFE + "\n")


def _solve_and_install(prefix: str) -> None:
    import rattler

    async def install() -> None:
        gateway = rattler.Gateway()
        libraries = await rattler.solve(
            [CHANNEL],
            LIBRARIES.split(),
            gateway=gateway,
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        [caffe] = await gateway.query([CHANNEL], ["linux-64"], [CAFFE], recursive=False)
        await rattler.install([*libraries, caffe[0]], Path(prefix), show_progress=False)

    asyncio.run(install())
