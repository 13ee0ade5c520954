"""Train the tutorial's small network on the synthetic digits, and export it in float.

    python examples/inputs.py
    python examples/tutorial/train.py -o tutorial

This needs PyTorch and onnxscript, which dexgen itself does not.
"""

import argparse
import io
from pathlib import Path

import numpy as np
import torch
from torch import nn

from dexgen.errors import DexgenError
from dexgen.support.folder import publish
from dexgen.support.outputs import overwriting

HELD_OUT, BATCH, EPOCHS = 100, 30, 12


def network():
    """A convolution, a depthwise-separable block, pooling and a classifier."""
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3, stride=2, padding=1), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.Conv2d(16, 16, 3, padding=1, groups=16), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.Conv2d(16, 32, 1), nn.BatchNorm2d(32), nn.ReLU()),
        nn.MaxPool2d(2),
        *(nn.Conv2d(32, 32, 3, stride=2), nn.BatchNorm2d(32), nn.ReLU()),
        nn.Flatten(),
        nn.Linear(32 * 3 * 3, 10),
    )


def trained(x, y):
    torch.manual_seed(0)
    model = network()
    optimiser = torch.optim.Adam(model.parameters(), 0.003)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(x)).split(BATCH):
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
            optimiser.step()
    return model.eval()


def exported(model, sample):
    program = torch.onnx.export(model, (sample,), input_names=["image"], output_names=["logits"], verbose=False)
    return program.model_proto.SerializeToString()


def saved(tensor):
    file = io.BytesIO()
    np.save(file, tensor.numpy())
    return file.getvalue()


def contents(digits):
    with np.load(digits) as data:
        x, y = torch.from_numpy(data["x"]).view(-1, 1, 28, 28), torch.from_numpy(data["y"])
    model = trained(x[:-HELD_OUT], y[:-HELD_OUT])
    test, labels = x[-HELD_OUT:], y[-HELD_OUT:]
    print(f"In float, {(model(test).argmax(1) == labels).sum()} of {HELD_OUT} held-out digits are right")
    arrays = {"typical": x[:-HELD_OUT], "test": test, "labels": labels, "seven": test[labels == 7][:1]}
    return {"float.onnx": exported(model, x[:1])} | {f"{name}.npy": saved(array) for name, array in arrays.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--digits", default="inputs/digits.npz", type=Path, help="from examples/inputs.py")
    parser.add_argument("-o", "--output", default="tutorial", type=Path, metavar="DIR")
    parser.add_argument("--force", action="store_true", help="let outputs replace any file that is not an input")
    arguments = parser.parse_args()
    try:
        with overwriting(arguments.force):
            publish(arguments.output, "tutorial", files := contents(arguments.digits))
    except (DexgenError, OSError) as error:
        parser.exit(2, f"Error: {error}\n")
    print(f"Wrote {', '.join(files)} in {arguments.output}")
