"""Build a RISC-V system with an NPU, boot it under Verilator, run a network from C, and print the console.

python examples/soc/run.py MODEL X.npy -o OUT.npz
"""

import argparse
from pathlib import Path

import images
from simulation import Simulation, simulated_system
from system import generated_from, memory_timing

from dexgen.compiler.npu.binary.records import Kind
from dexgen.errors import DexgenError
from dexgen.flows.network.network import load_network
from dexgen.flows.network.tensor_files import npz_sink, read_inputs
from dexgen.flows.npu.compiling import compiled_for
from dexgen.generated import open_generated
from dexgen.support.outputs import claim

LEAST_MEMORY, MOST_MEMORY = 1 << 20, 1 << 26
# Several times what the processor needs: to start, for a byte of the file or the console, and to convert an element.
_START_CLOCKS, _LOAD_CLOCKS, _PRINT_CLOCKS = 200_000, 60, 500
_ELEMENT_CLOCKS = dict.fromkeys(Kind, 5_000) | {Kind.COPY: 1_000, Kind.SOFTMAX: 100_000}


def run(model: Path, inputs: Path, output: Path, design: Path | None, plan: Path | None) -> None:
    with claim([model, inputs, plan], [(output, "inference")]):
        network = load_network(model)
        generated = open_generated(design) if design else generated_from(Path(__file__).with_name("design.toml"))
        samples = network.samples(read_inputs(inputs))
        shapes = {name: array.shape for name, array in samples[0].items()}
        binary = compiled_for(network, generated.design, shapes, plan, memory_timing(generated)).binary

        system = simulated_system(generated, images.memory_for(binary, len(samples), LEAST_MEMORY, MOST_MEMORY))
        image = images.network_image(system, binary, list(samples))
        conversions = (step for port in binary.ports for step in port.conversions)
        each = 3 * binary.clocks + sum(_ELEMENT_CLOCKS[step.kind] * step.source.elements for step in conversions)
        each += _START_CLOCKS + _PRINT_CLOCKS * sum(port.tensor.span for port in binary.outputs)
        console = Simulation.build(system).boot(
            image, _START_CLOCKS + _LOAD_CLOCKS * len(binary.content) + len(samples) * each
        )
        print(console.replace("\r", ""), end="")
        with npz_sink(output) as sink:
            for outputs in images.read_outputs(binary, console):
                sink(outputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path, help="an INT8 .onnx or .tflite file")
    parser.add_argument("inputs", type=Path, help="a .npy, which may hold a batch, or a .npz with an array per input")
    parser.add_argument("-o", "--output", type=Path, required=True, help="gets an array per output")
    parser.add_argument("--design", type=Path, help="from `dexgen generate --shell npu`; by default, design.toml")
    parser.add_argument("--plan", type=Path, help="thresholds from `dexgen calibrate`")
    try:
        run(**vars(parser.parse_args()))
    except DexgenError as error:
        parser.exit(error.exit_status, f"Error: {error}\n")


if __name__ == "__main__":
    main()
