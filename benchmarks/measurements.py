"""Measurements of simulated galaxies against their truth, from ``classify``."""

import numpy as np
from real_sources import as_hdu

from radiomorph import classify
from radiomorph.data.simulator.fields import KIND_SHARES, Field, draw_kind
from radiomorph.data.simulator.scenes import log_uniform
from radiomorph.scoring.metrics import share_of

COUNT, SEED = 1500, 11  # the limits in galaxies/measure.py were set on another seed


def main() -> None:
    random, truths, images = np.random.default_rng(SEED), [], []
    for _ in range(COUNT):
        beams = log_uniform(random, 8, 40)
        field = Field((round(6 * beams + 60),) * 2, random)
        truths.append(
            field.add_galaxy(draw_kind(random), field.centre, beams, log_uniform(random, 20, 1000))
        )
        images.append(as_hdu(field.observed()))
    table, kinds = classify(images), np.array([truth.kind for truth in truths])
    steps = np.array([truth.shape.ends[0] - truth.shape.ends[1] for truth in truths])
    true = {
        "flux": np.array([truth.flux for truth in truths]),
        "size": np.array([1.8 * truth.shape.size for truth in truths]),
        "position_angle": np.degrees(np.arctan2(-steps.real, steps.imag)),
        "bending_angle": np.array([truth.shape.bending_angle for truth in truths]),
    }
    limits = {"flux": 0.1 * true["flux"], "size": 0.15 * true["size"]}
    for name, values in true.items():
        errors = np.array(table[name].filled()) - values
        errors = np.abs((errors + 90) % 180 - 90 if name == "position_angle" else errors)
        is_near, given = errors < limits.get(name, 10), np.isfinite(errors)
        by_kind = ", ".join(f"{kind} {is_near[kinds == kind].mean():.0%}" for kind in KIND_SHARES)
        covered = (errors < table[f"{name}_error"].filled())[given].mean()
        print(
            f"{name}: {share_of(is_near)}; {by_kind}; "
            f"given {given.mean():.0%}; covered {covered:.0%}"
        )


if __name__ == "__main__":
    main()
