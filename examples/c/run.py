"""Compile a layer and convolve.c for a design with a shell, and run them against its Verilog.

dexgen generate -o my-shell --engine stream --groups 4 --lanes 18 --shell axi --buffer-kib 8
python examples/c/run.py my-shell
"""

import argparse
import subprocess
from pathlib import Path

import numpy as np

from dexgen.compiler.scales import Scales
from dexgen.errors import BadInput, DexgenError
from dexgen.generated import Generated, open_generated
from dexgen.support.tools import require, run_step
from dexgen.verify.job import Job
from dexgen.verify.shell.backend import ShellBackend
from dexgen.verify.shell.picture import Picture
from dexgen.verify.shell.verilated import link_with_host

HERE = Path(__file__).parent
SIZES = {"ROWS": 6, "COLUMNS": 7, "CHANNELS": 2, "FILTERS": 11, "MULTIPLIER": 700_000_000, "SHIFT": 38}


def layer_header(generated: Generated) -> str:
    """A layer of random weights, as C. The weight stream is the same for any uint8 image."""
    rows, columns, channels, filters, multiplier, shift = SIZES.values()
    if not generated.design.has_axi_shell or generated.design.groups * generated.design.lanes < 9 * channels:
        raise BadInput(f"the example needs a design with --shell axi and at least {9 * channels} lanes in all")
    rng = np.random.default_rng(0)
    weights, bias = rng.integers(-127, 128, (filters, channels * 9), np.int8), rng.integers(-9000, 9000, filters)
    scales = Scales(np.full(filters, multiplier), np.full(filters, shift), 0, 0, 255, np.dtype(np.uint8))
    picture = Picture(np.zeros((rows, columns, channels), np.uint8), pads=((1, 1), (1, 1)))
    layer = ShellBackend(generated.design).schedule(Job(picture.windows(), weights, bias, "relu"), [picture], scales)
    if len(layer.pieces) > 1 or layer.steps.parts > 1:
        raise BadInput("the example sends its image whole, and this design is too small for that")

    constants = {**SIZES, "FILTERS_PER_ROUND": layer.rounds[0].count}
    arrays = {"int8_t weights": weights.ravel(), "int32_t bias": bias, "uint8_t weight_stream": layer.weight_stream()}
    lines = [f"#define {name} {value}" for name, value in constants.items()]
    lines += [f"static const {name}[] = {{{', '.join(map(str, values))}}};" for name, values in arrays.items()]
    return "\n".join([*lines, ""])


def build(generated: Generated) -> Path:
    own = {name: HERE / name for name in ("convolve.c", "platform.h", "verilated.cpp")}
    headers = {"layer.h": layer_header(generated), "dexgen_shell.h": generated.folder / "include" / "dexgen_shell.h"}
    command = [require("cxx"), "-x", "c", "-std=c99", "-Wall", "-Wextra", "-Werror", "-c", "convolve.c"]
    program = run_step("c-example", [command], own | headers, ["convolve.o"]) / "convolve.o"
    return link_with_host(generated, "convolve", own, ["verilated.cpp"], str(program))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="from `dexgen generate --shell axi`")
    try:
        parser.exit(subprocess.run([build(open_generated(parser.parse_args().folder))]).returncode)
    except DexgenError as error:
        parser.exit(error.exit_status, f"Error: {error}\n")


if __name__ == "__main__":
    main()
