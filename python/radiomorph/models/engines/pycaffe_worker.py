"""Run nets with pycaffe. Caffe's Python may be 2.7, so this file keeps to that syntax.

The arguments name nets in the working folder. For each line of standard input, the worker reads
``images.npy``, writes ``NAME.npy`` for each net, and prints ``done``.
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
        images = numpy.load("images.npy")[:, None]
        for number, net in enumerate(nets):
            blob = net.blobs[net.inputs[0]]
            blob.reshape(*images.shape)
            blob.data[...] = images
            numpy.save(names[number] + ".npy", net.forward()[net.outputs[-1]])
        sys.stdout.write("done\n")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
