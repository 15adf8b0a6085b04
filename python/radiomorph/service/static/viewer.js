// Draws one source: north up, with a scale bar, the beam, and what was measured.
import { $, blobUrl, element, json } from "./common.js";

const MAGMA = [[0, 0, 4], [81, 18, 124], [183, 55, 121], [252, 137, 97], [252, 253, 191]];
const STRETCHES = {  // of a pixel in σ
  asinh: value => Math.asinh(value / 3),
  linear: value => value,
  sqrt: value => Math.sqrt(Math.max(value + 2, 0)),
  log: value => Math.log(Math.max(value + 3, 1)),
};
const MEASUREMENTS = [  // key, title, scale, decimals, unit
  ["ra", "RA", 1, 5, "°"], ["dec", "Dec", 1, 5, "°"], ["size", "Size", 1, 0, "″"],
  ["flux", "Flux", 1000, 1, " mJy"], ["snr", "Peak", 1, 0, "σ"], ["beam", "Beam", 1, 1, "″"],
  ["position_angle", "Angle", 1, 0, "°"], ["bending_angle", "Bend", 1, 0, "°"], ["fr_ratio", "FR ratio", 1, 2, ""],
  ["p_type_ii", "Type II", 1, 2, ""], ["group_probability", "Grouping", 1, 2, ""], ["oddness", "Oddness", 1, 2, ""],
];
let image;

// Fetches everything first, so that the panel never mixes two sources.
export async function loadPictures(source) {
  const [pixels, view] = await Promise.all([
    json(`sources/${source.id}/pixels`).catch(error => ({ error: error.message })),
    source.has_view && blobUrl(`sources/${source.id}/view.png`),
  ]);
  const bytes = Uint8Array.from(atob(pixels.values ?? ""), letter => letter.charCodeAt(0));
  return { ...pixels, values: new Float32Array(bytes.buffer), view, beam: source.measurements.beam };
}

export function showPictures(source, pictures) {
  if (image?.view) URL.revokeObjectURL(image.view);
  image = pictures;
  $("#seen").hidden = !image.view;
  if (image.view) $("#seen img").src = image.view;
  $("#chances").replaceChildren(...Object.entries(source.probabilities).flatMap(([label, value]) => {
    const figure = element("dd", value.toFixed(2));
    figure.prepend(element("meter", "", { value }));
    return [element("dt", label), figure];
  }));
  const known = { ...source.measurements, ra: source.ra, dec: source.dec };
  $("#measurements").replaceChildren(...MEASUREMENTS.flatMap(([key, title, scale, decimals, unit]) => {
    const text = name => (known[name] * scale).toFixed(decimals);
    const error = known[`${key}_error`] == null ? "" : ` ± ${text(`${key}_error`)}`;
    return known[key] == null ? [] : [element("dt", title), element("dd", text(key) + error + unit)];
  }));
  draw();
}

function coloured({ side, values }, stretch) {
  const peak = values.reduce((a, b) => Math.max(a, b), 5), low = stretch(-2), range = stretch(peak) - low;
  const pixels = new ImageData(side, side);
  values.forEach((value, place) => {
    const level = 3.999 * Math.min(Math.max((stretch(value) - low) / range, 0), 1), step = Math.floor(level);
    const colour = MAGMA[step].map((part, n) => part + (level - step) * (MAGMA[step + 1][n] - part));
    pixels.data.set([...colour, 255], 4 * ((side - 1 - Math.floor(place / side)) * side + place % side));
  });
  const canvas = element("canvas", "", { width: side, height: side });
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas;
}

function draw() {
  const pen = $("#sky").getContext("2d"), { width } = $("#sky"), { stretch, zoom, marks } = $("#display").elements;
  pen.clearRect(0, 0, width, width);
  pen.fillStyle = "white";
  pen.font = "12px sans-serif";
  if (image.error) return pen.fillText(image.error, 8, 20, width - 16);
  const scale = width / image.side * 2 ** zoom.value, span = scale * image.side;
  pen.drawImage(coloured(image, STRETCHES[stretch.value]), (width - span) / 2, (width - span) / 2, span, span);
  const at = ([west, north]) => [width / 2 + scale * west, width / 2 - scale * north];
  const stroke = (colour, trace) => { pen.strokeStyle = colour; pen.beginPath(); trace(); pen.stroke(); };
  const line = (colour, points) => stroke(colour, () => points.forEach(point => pen.lineTo(...point)));
  const circle = (colour, centre, radius) => stroke(colour, () => pen.arc(...centre, radius, 0, 2 * Math.PI));
  const { outline, end1, end2, core, hot_spot1, hot_spot2 } = marks.checked ? image.sketch : { outline: [] };
  for (const corners of outline) line("white", [...corners, corners[0]].map(at));
  if (end1) line("#5adcff", [end1, [0, 0], end2].map(at));
  for (const spot of [core, hot_spot1, hot_spot2]) if (spot) circle(spot === core ? "#78ff78" : "#5adcff", at(spot), 6);

  const beam = scale * image.pixels_a_beam;
  circle("white", [12 + beam / 2, width - 12 - beam / 2], beam / 2);
  line("white", [[width - 44, 44], [width - 14, 44], [width - 14, 18]]);
  pen.fillText("N", width - 18, 14);
  pen.fillText("E", width - 55, 48);
  if (!image.beam) return;
  const arcsec = [3600, 1200, 600, 300, 120, 60, 30, 10, 5, 2, 1].find(n => n / image.beam * beam < width / 3) ?? 1;
  const start = width - 12 - arcsec / image.beam * beam;
  line("white", [[start, width - 12], [width - 12, width - 12]]);
  pen.fillText(arcsec < 60 ? `${arcsec}″` : `${arcsec / 60}′`, start, width - 18);
}

$("#display").oninput = draw;
