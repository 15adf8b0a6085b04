"""The plain way to run the three nets on another runtime: peer.py RUNTIME FOLDER FILE...

It also runs under Caffe's own Python, which is older than ours.
"""

import sys

import numpy as np
from astropy.io import fits
from astropy.stats import sigma_clipped_stats

PAIRS = {"fr1vsfr2": ("FRI", "FRII"), "fr1vsbent": ("Bent-tail", "FRI")}
PAIRS["fr2vsbent"] = ("Bent-tail", "FRII")
BATCH = 16


def load(runtime: str, folder: str, name: str):
    prototxt, weights = f"{folder}/Prototxt/{name}.prototxt", f"{folder}/Models/{name}.caffemodel"
    if runtime == "pycaffe":
        import caffe

        net = caffe.Net(prototxt, weights, caffe.TEST)
        return lambda images: (
            net.blobs["data"].reshape(*images.shape) or net.forward(data=images)["softmax"]
        )
    if runtime == "opencv":
        import cv2

        dnn = cv2.dnn.readNetFromCaffe(prototxt, weights)
        return lambda images: dnn.setInput(images) or dnn.forward()
    if runtime == "onnxruntime":
        import onnxruntime

        options = onnxruntime.SessionOptions()  # or the three sessions' idle threads fight
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = onnxruntime.InferenceSession(f"{folder}/{name}.onnx", options)
        return lambda images: session.run(None, {"data": images})[0]
    sys.modules["openvino.tools.ovc"] = None  # which would report usage over the network
    import openvino

    settings = {"INFERENCE_PRECISION_HINT": "f32"}
    compiled = openvino.Core().compile_model(f"{folder}/{name}.onnx", "CPU", settings)
    return lambda images: compiled(images)[0]


def prepared(path: str) -> np.ndarray:
    pixels = fits.getdata(path)
    _, median, noise = sigma_clipped_stats(pixels, sigma=3, maxiters=10)
    clipped = np.maximum(pixels - median - 3 * noise, 0)
    return np.round(clipped[None, 75:225, 75:225] / clipped.max() * 255)


def main(runtime: str, folder: str, *paths: str) -> None:
    nets = {labels: load(runtime, folder, name) for name, labels in PAIRS.items()}
    for start in range(0, len(paths), BATCH):
        images = np.array([prepared(path) for path in paths[start : start + BATCH]], np.float32)
        winners = [np.take(labels, net(images).argmax(axis=1)) for labels, net in nets.items()]
        for votes in np.transpose(winners).tolist():
            print(next((label for label in votes if votes.count(label) == 2), "Strange"))


if __name__ == "__main__":
    main(*sys.argv[1:])
