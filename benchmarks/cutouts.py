"""``radiomorph classify`` beside one astropy process that only reads and clips the same files.

Given the folder of real data, it uses real FIRST cutouts. Otherwise they are simulated.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from astropy.io import fits
from measure import RADIOMORPH, timed

from radiomorph.core.labels import FOUR_CLASSES
from radiomorph.data.simulator.cutouts import write_simulated

COUNT = 3000
PEER = """
import sys, warnings
from astropy.io import fits
from astropy.stats import sigma_clipped_stats
warnings.simplefilter("ignore")
for path in sys.argv[1:]:
    pixels = fits.getdata(path)
    _, median, noise = sigma_clipped_stats(pixels, sigma=3, maxiters=10)
    clipped = (pixels - median - 3 * noise).clip(0)
"""


def main(scratch: Path) -> None:
    real = sorted(Path(sys.argv[1]).glob("first-raw/*.fz")) if sys.argv[1:] else []
    sources = real or write_simulated(scratch / "drawn", 150, seed=7, labels=FOUR_CLASSES)
    print("real" if real else "simulated", "cutouts")
    for kind, make in (("plain", fits.PrimaryHDU), ("tile-compressed", fits.CompImageHDU)):
        for number, path in enumerate(sources):
            make(*fits.getdata(path, header=True)).writeto(
                scratch / f"{number}.fits", "ignore", True
            )
        files = [f"{number % len(sources)}.fits" for number in range(COUNT)]
        theirs = timed(sys.executable, "-c", PEER, *files, cwd=scratch)[0]
        for count in (COUNT // 10, COUNT):
            seconds, megabytes, _ = timed(
                *RADIOMORPH, "classify", *files[:count], "-o", "out.csv", cwd=scratch
            )
            print(
                f"{kind}, {count:,}: {seconds:.1f} s, {count / seconds:.0f}/s, {megabytes:.0f} MB",
                flush=True,
            )
        colds = [timed(*RADIOMORPH, "classify", name, cwd=scratch)[0] for name in files[:7]]
        print(
            f"astropy alone {COUNT / theirs:.0f}/s, so {theirs / seconds:.1f}x; "
            f"one from cold {statistics.median(colds):.2f} s"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
