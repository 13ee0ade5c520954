"""The host's side of the bridge, and a simulated board to put at the other end of it."""

import struct
import subprocess
from pathlib import Path

from bridge import ACTIVATIONS, FRAME_BYTES, LAST, QUEUE_FRAMES, READ, WEIGHTS, WRITE

from dexgen.errors import CheckFailed
from dexgen.shell.registers import BY_NAME
from dexgen.verify.sim.verilated import verilate

STATUS = BY_NAME["STATUS"]


class SerialBus:
    """The shell's `Bus` over a serial port, such as pyserial's.

    The line has no flow control, so no more than a queue of frames is sent before an answer has come back.
    """

    def __init__(self, port):
        self.port, self.unanswered, self.results = port, 0, bytearray()
        port.send_break()
        port.reset_input_buffer()

    def _send(self, tag, data):
        if self.unanswered == QUEUE_FRAMES - 1 and tag != READ:
            self.read(STATUS.offset)
        self.port.write(bytes([tag]) + data)
        self.unanswered += 1

    def write(self, offset, word):
        self._send(WRITE, struct.pack("<II", word, offset))

    def read(self, offset):
        """A register's word. Results that come before it are kept."""
        self._send(READ, struct.pack("<II", 0, offset))
        while len(frame := self.port.read(FRAME_BYTES)) == FRAME_BYTES:
            if not frame[0]:
                self.unanswered = 0
                return int.from_bytes(frame[1:5], "little")
            self.results += frame[1 : 1 + frame[0].bit_count()]
        raise CheckFailed("the board does not answer: check the port, and that the bitstream is loaded")

    def exchange(self, activations, weights):
        for tag, packet in ((ACTIVATIONS, activations), (WEIGHTS, weights)):
            for start in range(0, len(packet), 8):
                self._send(tag | LAST * (start + 8 == len(packet)), packet[start : start + 8])
        while STATUS.unpack(self.read(STATUS.offset))["busy"]:
            pass
        results, self.results = bytes(self.results), bytearray()
        return results


class SimulatedPort:
    """The board's Verilog under Verilator, driven bit by bit at its serial pins. It stands in for pyserial's port."""

    def __init__(self, top, bit_clocks):
        ports = list(top.ports.values())
        files = {"serial.cpp": Path(__file__).with_name("serial.cpp")}
        executable = verilate(top.sources(), top.name, ports).link("ulx3s", files, list(files))
        self.process = subprocess.Popen([executable, str(bit_clocks)], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.communicate()

    def _request(self, kind, count=0, data=b""):
        self.process.stdin.write(struct.pack("<cI", kind, count) + data)

    def send_break(self):
        self._request(b"b")

    def reset_input_buffer(self):
        self._request(b"f")

    def write(self, data):
        self._request(b"w", len(data), data)

    def read(self, count):
        self._request(b"r", count)
        self.process.stdin.flush()
        return self.process.stdout.read(int.from_bytes(self.process.stdout.read(4), "little"))
