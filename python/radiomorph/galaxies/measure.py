"""A galaxy's flux, size and shape. docs/measurements.md defines each.

Places are x + iy in the stamp's pixels, with north up and east to the left.
"""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from radiomorph.galaxies.flux import FLUX_SYSTEMATIC, summed_flux
from radiomorph.galaxies.stamp import Stamp
from radiomorph.sky.beam import BEAM_SIGMA, FWHM_IN_SIGMAS, PIXELS_A_BEAM, beam_area
from radiomorph.sky.islands import pixels_at

NOWHERE = complex(math.nan, math.nan)
# All ours, set on simulated galaxies.
MAX_GAUSSIAN_BEAMS = 2.0  # up to this size, a single peak is measured as a Gaussian
MIN_ANGLE_BEAMS, MIN_SHAPE_BEAMS = 1.0, 3.0  # to show a position angle; and arms
EDGE_SHARE, EDGE_REACH = 0.2, 0.12  # the edge is at this share of the peak within this of the size
FIRM_SIGMA, BROAD_GLOW, MIN_PEAK_SHARE = 4.5, 1.6, 0.01
MIN_SHARPNESS, MIN_SPOT_SIGMA = 0.12, 4.0  # of a core or hot spot: over its peak, and the noise
NOISE_BOOST = 3.5  # noise widens a fit, and so raises its flux by this over the square of S/N
SIZE_SYSTEMATIC, ANGLE_SYSTEMATIC = 0.06, 2.0


@dataclass(frozen=True)
class Measurement:
    """Fluxes are in the pixels' unit, lengths in pixels and angles in degrees."""

    place: complex
    flux: float
    flux_error: float
    peak: float
    size: float
    size_error: float
    position_angle: float = math.nan
    position_angle_error: float = math.nan
    fr_ratio: float = math.nan
    bending_angle: float = math.nan
    bending_angle_error: float = math.nan
    arm_ratio: float = math.nan
    core_fraction: float = math.nan
    core: complex = NOWHERE
    hot_spot1: complex = NOWHERE  # of the longer arm
    hot_spot2: complex = NOWHERE
    end1: complex = NOWHERE
    end2: complex = NOWHERE


def measure(stamp: Stamp, host: complex = NOWHERE) -> Measurement:
    """``host`` is a listed position, which stands in for a core where none is seen."""
    is_small = len(stamp.members) == 1 and stamp.circle[1] < 3.5 * PIXELS_A_BEAM
    if is_small and (found := _as_gaussian(stamp)).size < MAX_GAUSSIAN_BEAMS * PIXELS_A_BEAM:
        return found
    return _as_extended(stamp, host)


def _peak(stamp: Stamp) -> float:
    """Between the pixels, from a parabola through the logarithms along each axis."""
    row, column = stamp.summit
    near = stamp.pixels[row - 1 : row + 2, column - 1 : column + 2].tolist()
    peak = centre = near[1][1]
    for before, after in ((near[1][0], near[1][2]), (near[0][1], near[2][1])):
        if min(before, after) > 0 and max(before, after) < centre:
            low, high = math.log(before / centre), math.log(after / centre)
            peak *= math.exp(-((high - low) ** 2) / (8 * (low + high)))
    return peak


def _as_gaussian(stamp: Stamp) -> Measurement:
    """From moments under a Gaussian window, which need no threshold and so lose no wings."""
    lit = cv2.moments(stamp.pixels.clip(0) * stamp.member)
    x, y = lit["m10"] / lit["m00"], lit["m01"] / lit["m00"]
    window = max(1.5 * BEAM_SIGMA**2, (lit["mu20"] + lit["mu02"]) / lit["m00"])
    dx, dy = np.arange(stamp.pixels.shape[1]) - x, np.arange(stamp.pixels.shape[0]) - y
    across, up = (d ** np.arange(3)[:, None] * np.exp(-(d**2) / (2 * window)) for d in (dx, dy))
    (total, _, xx), (_, xy, _), (yy, _, _) = (up @ stamp.pixels @ across.T).tolist()
    peak = _peak(stamp)
    total, snr = max(total, peak), peak / stamp.noise
    mean, stretch = (xx + yy) / (2 * total), complex(xx - yy, 2 * xy) / (2 * total)
    # The window narrows a variance v to 1 / (1/v + 1/window).
    seen = (min(max(mean + sign * abs(stretch), 0.7), 0.8 * window) for sign in (1, -1))
    major, minor = (1 / (1 / variance - 1 / window) for variance in seen)
    flux = total * math.sqrt((1 + major / window) * (1 + minor / window)) / beam_area()
    flux = max(flux, peak) if stamp.is_clipped else flux / (1 + NOISE_BOOST / snr**2)
    excess, scatter = major - BEAM_SIGMA**2, major * (0.04 + 2 / snr)
    size = FWHM_IN_SIGMAS * math.sqrt(excess) if excess > 2 * scatter else 0.0
    has_angle = size > MIN_ANGLE_BEAMS * PIXELS_A_BEAM and major - minor > 2 * scatter
    return Measurement(
        place=complex(x, y),
        flux=flux,
        flux_error=flux * math.hypot(1.8 / snr, FLUX_SYSTEMATIC),
        peak=peak,
        size=size,
        size_error=FWHM_IN_SIGMAS * math.sqrt(scatter + size**2 / FWHM_IN_SIGMAS**2) - size,
        position_angle=_east_of_north(stretch**0.5) if has_angle else math.nan,
        position_angle_error=math.degrees(scatter / (major - minor) / 2) if has_angle else math.nan,
    )


def _as_extended(stamp: Stamp, host: complex) -> Measurement:
    flux, flux_error = summed_flux(stamp)
    body, weights = _body(stamp)
    first, second = _farthest_pair(body)
    span = abs(second - first)
    # A point's edge lies this far out, and an extended lobe's is moved by less.
    blur = PIXELS_A_BEAM * math.sqrt(-math.log2(EDGE_SHARE))
    size = max(span + 0.7 - blur * (0.6 + 0.4 * min(2.5 * blur / max(span, 1), 1)), 0.0)
    # An end that fades into the noise may lie farther out.
    ends_snr = pixels_at(stamp.pixels, np.array([first, second])).clip(stamp.noise) / stamp.noise
    fading = float(np.minimum(3 / ends_snr, 1).mean())
    found = Measurement(
        place=(first + second) / 2,
        flux=flux,
        flux_error=flux_error,
        peak=_peak(stamp),
        size=size,
        size_error=math.hypot(size * (SIZE_SYSTEMATIC + 0.07 * fading), 0.25 * PIXELS_A_BEAM),
    )
    if size < MIN_ANGLE_BEAMS * PIXELS_A_BEAM:
        return found
    error = math.hypot(ANGLE_SYSTEMATIC, math.degrees(0.3 * PIXELS_A_BEAM / size))
    found = replace(
        found, position_angle=_east_of_north(second - first), position_angle_error=error
    )
    if size < MIN_SHAPE_BEAMS * PIXELS_A_BEAM:
        return found
    return _with_arms(found, stamp, body, weights, (first, second), host)


def _body(stamp: Stamp) -> tuple[np.ndarray, np.ndarray]:
    """The places within the galaxy's edge, and their brightness.

    The edge is set by the peak nearby and not by the noise, so brightness does not move it.
    """
    reach = max(round(EDGE_REACH * 2 * stamp.circle[1]), 4)
    lit = stamp.pixels * stamp.member
    nearby = cv2.dilate(lit, np.ones((2 * reach + 1,) * 2, np.uint8))
    # A faint thread is a stripe of noise, and what is far under the peak may be its sidelobes.
    is_broad = stamp.member & (stamp.glow > BROAD_GLOW)
    is_firm = (lit > FIRM_SIGMA * stamp.noise) | is_broad
    is_inside = (lit > EDGE_SHARE * nearby) | (EDGE_SHARE * nearby < 3 * stamp.noise)
    y, x = np.nonzero(is_firm & is_inside & (nearby > MIN_PEAK_SHARE * lit.max()))
    if not len(y):
        y, x = np.nonzero(stamp.member)
    return x + 1j * y, lit[y, x].clip(stamp.noise)


def _farthest_pair(places: np.ndarray) -> tuple[complex, complex]:
    corners = cv2.convexHull(np.c_[places.real, places.imag].astype(np.int32))[:, 0] @ [1, 1j]
    first, second = divmod(int(np.abs(corners[:, None] - corners).argmax()), len(corners))
    return complex(corners[first]), complex(corners[second])


def _with_arms(
    found: Measurement,
    stamp: Stamp,
    body: np.ndarray,
    weights: np.ndarray,
    tips: tuple[complex, complex],
    host: complex,
) -> Measurement:
    sharp = _sharp(stamp)
    core = _core(stamp, sharp, tips)
    middle = _middle(body, weights, tips, host) if np.isnan(core) else core
    core_flux = 0.0 if np.isnan(core) else _core_flux(stamp, core, tips)
    brightness = weights - core_flux * np.exp(-(np.abs(body - middle) ** 2) / (2 * BEAM_SIGMA**2))
    headings = [(tip - middle) / (abs(tip - middle) + 1e-9) for tip in tips]
    reaches = np.array([((body - middle) * heading.conjugate()).real for heading in headings])
    ends, brightest, spots = [], [], []
    for side, tip in enumerate(tips):
        is_own = (reaches[side] >= reaches[1 - side]) | (body == tip)
        is_outer = is_own & (reaches[side] >= min(0.7 * abs(tip - middle), reaches[side].max()))
        towards = np.average(body[is_outer | (body == tip)]) - middle
        ends.append(middle + towards / (abs(towards) + 1e-9) * abs(tip - middle))
        brightest.append(spot := body[is_own][brightness[is_own].argmax()])
        is_far = abs(spot - middle) > 0.5 * abs(tip - middle)
        spots.append(spot if is_far and _is_spot(stamp, sharp, np.array([spot]))[0] else NOWHERE)
    arms = np.abs(np.array(ends) - middle) + 1e-9
    longer = int(arms.argmax())
    ends = [middle + (end - middle) * found.size / abs(tips[1] - tips[0]) for end in ends]
    has_middle = not np.isnan(core) or np.abs(body - middle).min() < PIXELS_A_BEAM or middle == host
    bend = math.degrees(abs(np.angle(-(ends[0] - middle) * np.conj(ends[1] - middle))))
    bend_error = math.hypot(2.5 * found.position_angle_error, 0.35 * bend)
    return replace(
        found,
        place=middle,
        position_angle=_east_of_north(ends[1] - ends[0]),
        position_angle_error=math.hypot(found.position_angle_error, 0.1 * bend),
        fr_ratio=min(abs(brightest[0] - brightest[1]) / found.size, 1.0),
        bending_angle=bend if has_middle else math.nan,
        bending_angle_error=bend_error if has_middle else math.nan,
        arm_ratio=arms.max() / arms.min() if not np.isnan(core) or middle == host else math.nan,
        core_fraction=min(core_flux / found.flux, 1.0) if core_flux else math.nan,
        core=core,
        hot_spot1=spots[longer],
        hot_spot2=spots[1 - longer],
        end1=ends[longer],
        end2=ends[1 - longer],
    )


def _sharp(stamp: Stamp) -> np.ndarray:
    """What stands above its surroundings on the scale of a beam. A point gives its peak."""
    return 2 * (stamp.pixels - cv2.GaussianBlur(stamp.pixels, (0, 0), BEAM_SIGMA))


def _is_spot(stamp: Stamp, sharp: np.ndarray, places: np.ndarray) -> np.ndarray:
    least = np.maximum(
        MIN_SHARPNESS * pixels_at(stamp.pixels, places), MIN_SPOT_SIGMA * stamp.noise
    )
    return pixels_at(sharp, places) > least


def _core(stamp: Stamp, sharp: np.ndarray, tips: tuple[complex, complex]) -> complex:
    """The sharpest peak that lies well between the two ends."""
    is_peak = stamp.member & (stamp.pixels == cv2.dilate(stamp.pixels, np.ones((3, 3), np.uint8)))
    y, x = np.nonzero(is_peak)
    peaks = (x + 1j * y)[_is_spot(stamp, sharp, x + 1j * y)]
    first, second = (np.abs(peaks - tip) for tip in tips)
    lopsided = np.abs(first - second) / (first + second)
    is_central = (lopsided < 0.36) & (np.minimum(first, second) > 1.5 * PIXELS_A_BEAM)
    if not is_central.any():
        return NOWHERE
    peaks, lopsided = peaks[is_central], lopsided[is_central]
    sharpness = pixels_at(sharp, peaks) ** 1.3 / pixels_at(stamp.pixels, peaks)
    return complex(peaks[(sharpness * np.exp(-6 * lopsided**2)).argmax()])


def _core_flux(stamp: Stamp, core: complex, tips: tuple[complex, complex]) -> float:
    """Its peak, less the jets' brightness a beam away."""
    steps = np.array([(tip - core) / abs(tip - core) for tip in tips]) * PIXELS_A_BEAM
    jets = max(float(pixels_at(stamp.pixels, core + steps).mean()), 0)
    return max((float(pixels_at(stamp.pixels, np.array([core]))[0]) - jets) * 16 / 15, 0.0)


def _middle(
    body: np.ndarray, weights: np.ndarray, tips: tuple[complex, complex], host: complex
) -> complex:
    """With no core: a host between the ends, else the ridge half way along, else the midpoint."""
    first, second = tips
    along = ((body - first) / (second - first)).real
    if abs(host - (first + second) / 2) < 0.25 * abs(second - first):
        return host
    is_between = np.abs(along - 0.5) < 0.1
    if is_between.sum() < 3:
        return (first + second) / 2
    ridge = np.average(body[is_between], weights=weights[is_between])
    return complex(
        first + (second - first) * (0.5 + 1j * ((ridge - first) / (second - first)).imag)
    )


def _east_of_north(step: complex) -> float:
    return math.degrees(math.atan2(-step.real, step.imag)) % 180
