"""Classify an MNIST digit on the board: python examples/ulx3s/host.py MODEL.onnx DIGIT.npy --port /dev/ttyUSB0

MODEL is a quantized classifier, and DIGIT holds 784 pixels, scaled as it expects. Without --port the board is
simulated. Every layer's sums are made by the accelerator, and the scores are checked against the reference.
"""

import argparse
import math

import numpy as np
from bitstream import BAUD, CLOCK_HZ, DESIGN, board_top
from link import SerialBus, SimulatedPort

from dexgen.errors import BadInput, CheckFailed, DexgenError
from dexgen.flows.network.inference import infer
from dexgen.flows.network.network import load_network
from dexgen.shell.shape import Shape
from dexgen.verify.shell.backend import ShellBackend
from dexgen.verify.shell.device import BusDevice


def classify(model, pixels, port, design=DESIGN):
    """The class scores of one image, from the board at the other end of `port`."""
    network = load_network(model)
    wanted = network.ports[0]
    shape = [size or 1 for size in wanted.shape]
    if pixels.size != math.prod(shape):
        raise BadInput(f"the model takes {wanted}, and the digit has {pixels.size} pixels")
    image = pixels.reshape(shape).astype(wanted.dtype)
    board = ShellBackend(design, BusDevice(SerialBus(port), Shape.of(design).identity))
    scores, expected = (next(iter(infer(network, image, on).outputs.values())) for on in (board, design))
    if not np.array_equal(scores, expected):
        raise CheckFailed(f"the board gave {scores}, and the reference {expected}")
    return scores.ravel()


def open_port(name):
    if name is None:
        return SimulatedPort(board_top(), CLOCK_HZ // BAUD)
    import serial

    return serial.Serial(name, BAUD, timeout=2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("digit")
    parser.add_argument("--port", help="the board's serial port; this needs pyserial")
    arguments = parser.parse_args()
    try:
        digit = np.load(arguments.digit)
        with open_port(arguments.port) as port:
            scores = classify(arguments.model, digit, port)
    except (DexgenError, OSError, ValueError) as error:
        parser.exit(getattr(error, "exit_status", BadInput.exit_status), f"Error: {error}\n")
    print(f"The digit is {scores.argmax()}, on the {'board' if arguments.port else 'simulated board'}.")
    print("Scores:", " ".join(f"{score:.3g}" for score in scores))
