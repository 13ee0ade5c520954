"""An NPU under Linux: its registers and interrupt through UIO, and contiguous memory from u-dma-buf."""

from __future__ import annotations

import fcntl
import mmap
import select
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from dexgen.errors import BadInput
from dexgen.npu.registers import ADDRESS_BITS

_WAIT_SECONDS = 0.01
_BOTH_WAYS = 0
_ONE = (1).to_bytes(4, sys.byteorder)


class LinuxPlatform:
    """`uio` and `buffer` are names under `root`/dev. One process at a time may have them open.

    Raises `BadInput` if either is missing, may not be opened, or is in use.
    """

    def __init__(self, uio: str = "uio0", buffer: str = "udmabuf0", root: str | Path = "/") -> None:
        self._controls = Path(root, "sys/class/u-dma-buf", buffer)
        with ExitStack() as files:
            try:
                self._uio, memory = (files.enter_context(Path(root, "dev", n).open("r+b", 0)) for n in (uio, buffer))
                for file in (self._uio, memory):
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # A mapping starts at a page, and the registers need not.
                offset = _number(Path(root, "sys/class/uio", uio, "maps/map0/offset"))
                window = mmap.mmap(self._uio.fileno(), offset + (1 << ADDRESS_BITS))
                self._registers = memoryview(window)[offset:].cast("I")
                self.memory = np.frombuffer(mmap.mmap(memory.fileno(), _number(self._controls / "size")), np.uint8)
                self.address = _number(self._controls / "phys_addr")
            except BlockingIOError as error:
                raise BadInput(f"another process is using {uio} or {buffer}") from error
            except (OSError, ValueError) as error:
                raise BadInput(f"cannot open the NPU as {uio} with the memory {buffer}: {error}") from error
            self._files = files.pop_all()

    def read(self, offset: int) -> int:
        return self._registers[offset // 4]

    def write(self, offset: int, value: int) -> None:
        self._registers[offset // 4] = value

    def clean(self, start: int, size: int) -> None:
        self._hand_over("device", start, size)

    def invalidate(self, start: int, size: int) -> None:
        self._hand_over("cpu", start, size)

    def wait(self) -> None:
        self._uio.write(_ONE)  # The kernel masks the interrupt each time that it comes.
        if select.select([self._uio], [], [], _WAIT_SECONDS)[0]:
            self._uio.read(4)

    def _hand_over(self, owner: str, start: int, size: int) -> None:
        for name, value in {"offset": start, "size": size, "direction": _BOTH_WAYS, f"for_{owner}": 1}.items():
            (self._controls / f"sync_{name}").write_text(str(value))


def _number(path: Path) -> int:
    return int(path.read_text(), 0)
