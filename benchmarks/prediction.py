"""From FITS file to label: radiomorph beside other runtimes, on the same weights and cores."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
from measure import RADIOMORPH, timed
from onnx import helper, numpy_helper

from radiomorph import export_published, load_model
from radiomorph.core.labels import FOUR_CLASSES
from radiomorph.data.simulator.cutouts import write_simulated
from radiomorph.models.caffe.locate import find_pycaffe
from radiomorph.models.graph import steps
from radiomorph.models.model import Net

PEER = Path(__file__).resolve().with_name("peer.py")
COLD_STARTS = 5


def as_onnx(net: Net) -> onnx.ModelProto:
    nodes, weights, last = [], [], "data"
    for step in steps(net.definition):
        layer, conv, pool = step.layer, step.layer.convolution_param, step.layer.pooling_param
        if layer.type == "InnerProduct":
            nodes.append(helper.make_node("Flatten", [last], [last := f"{layer.name}_flat"]))
        lrn = layer.lrn_param
        kind, settings = {
            "Convolution": (
                "Conv",
                {"strides": [conv.stride] * 2, "pads": [conv.pad] * 4, "group": conv.group},
            ),
            "Pooling": (
                "MaxPool",
                {
                    "kernel_shape": [pool.kernel_size] * 2,
                    "strides": [pool.stride] * 2,
                    "ceil_mode": 1,
                },
            ),
            "LRN": ("LRN", {"alpha": lrn.alpha, "beta": lrn.beta, "size": lrn.local_size}),
            "InnerProduct": ("Gemm", {"transB": 1}),
            "ReLU": ("Relu", {}),
            "Dropout": ("Identity", {}),
            "Softmax": ("Softmax", {}),
        }[layer.type]
        blobs = {
            f"{layer.name}_{n}": blob for n, blob in enumerate(net.weights.get(layer.name, []))
        }
        weights += [numpy_helper.from_array(blob, name) for name, blob in blobs.items()]
        nodes.append(helper.make_node(kind, [last, *blobs], [last := layer.name], **settings))
    ends = (("data", ["n", 1, 150, 150]), (last, ["n", 2]))
    given, made = ([helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, s)] for n, s in ends)
    graph = helper.make_graph(nodes, net.name, given, made, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def peers(scratch: Path) -> dict[str, tuple[list[object], dict[str, str]]]:
    """Each one's command and environment. What they lack is installed in the scratch folder."""
    export_published(load_model("fused"), folder := scratch / "nets")
    for net in load_model(folder).nets:
        onnx.save(as_onnx(net), folder / f"{net.name}.onnx")
    (factored := scratch / "factored").mkdir()
    for net in load_model("fused").nets:
        onnx.save(as_onnx(net), factored / f"{net.name}.onnx")
    python, caffes = find_pycaffe()
    version = subprocess.check_output(
        [python, "-c", "import sys; print('%d.%d' % sys.version_info[:2])"], text=True
    )
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--only-binary=:all:",
        "--target",
    ]
    subprocess.run(
        [*pip, scratch / "opencv", "opencv-python-headless<5"], check=True, capture_output=True
    )
    for_caffe = [
        scratch / "astropy",
        "--python-version",
        version.strip(),
        "astropy",
        "pyerfa",
        "pyyaml",
        "packaging<24",
    ]
    subprocess.run([*pip, *for_caffe], check=True, capture_output=True)
    path = os.pathsep.join(filter(None, [caffes.get("PYTHONPATH"), str(scratch / "astropy")]))
    environments = {
        "pycaffe": caffes | {"PYTHONPATH": path},
        "opencv": {**os.environ, "PYTHONPATH": str(scratch / "opencv")},
        "onnxruntime": {**os.environ},
        "openvino": {**os.environ},
    }
    return {
        name: ([python if name == "pycaffe" else sys.executable, PEER, name, folder], environment)
        for name, environment in environments.items()
    } | {"openvino, factored": ([sys.executable, PEER, "openvino", factored], {**os.environ})}


def main(scratch: Path) -> None:
    drawn = write_simulated(scratch, 250, seed=7, labels=FOUR_CLASSES)
    files = [path.relative_to(scratch) for path in drawn]
    commands = {"radiomorph fuse": ([*RADIOMORPH, "fuse"], {**os.environ}), **peers(scratch)}
    rates, ours = {}, []
    print("1,000 cutouts, and one from a cold start")
    for name, (command, environment) in commands.items():
        colds = [
            timed(*command, files[0], cwd=scratch, env=environment)[0] for _ in range(COLD_STARTS)
        ]
        seconds, megabytes, said = timed(*command, *files, cwd=scratch, env=environment)
        labels = re.findall(r"(?:^|as )(FRII?|Bent-tail|Strange)\b", said, re.MULTILINE)
        ours, rates[name] = ours or labels, len(files) / seconds
        same = sum(a == b for a, b in zip(ours, labels, strict=True))
        print(
            f"{name:20}{rates[name]:5.0f}/s {rates['radiomorph fuse'] / rates[name]:5.1f}x "
            f"{megabytes:5.0f} MB, {same} labels as ours; one: {statistics.median(colds):.2f} s",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
