"""Run nets with pycaffe. Caffe's Python may be 2.7, so this file keeps to that syntax.

The arguments name nets in the working folder. For each line of standard input, the worker reads
``inputs.npz``, writes ``NAME.npy`` for each net, and prints ``done``.
"""

import sys


def main():
    # type: () -> None
    import caffe
    import numpy

    caffe.set_mode_cpu()
    names = sys.argv[1:]
    nets = [caffe.Net(name + ".prototxt", name + ".caffemodel", caffe.TEST) for name in names]
    while sys.stdin.readline():
        with numpy.load("inputs.npz") as stored:
            inputs = [stored[name] for name in sorted(stored.files)]
        for number, net in enumerate(nets):
            for place, values in enumerate(inputs):
                blob = net.blobs[net.inputs[place]]
                blob.reshape(len(values), *blob.data.shape[1:])
                blob.data[...] = values.reshape(blob.data.shape)
            numpy.save(names[number] + ".npy", net.forward()[net.outputs[-1]])
        sys.stdout.write("done\n")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
