"""How long a program takes: a model of the whole NPU and its memory, clock by clock, and an upper bound."""

from dexgen.compiler.npu.timing.bounds import bound
from dexgen.compiler.npu.timing.profile import Counts, Profile
from dexgen.compiler.npu.timing.timer import Timer

__all__ = ["Counts", "Profile", "Timer", "bound"]
