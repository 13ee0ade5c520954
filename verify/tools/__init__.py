"""Outside programs: finding them, installing them, and running them as cached steps."""

from dexgen.disk import cache_dir
from dexgen.verify.tools.catalog import Tool, find, require
from dexgen.verify.tools.kit import Kit, nangate45
from dexgen.verify.tools.step import Command, Step, StepFailed, once, run_step
from dexgen.verify.tools.together import cores, together

__all__ = [
    "Command",
    "Kit",
    "Step",
    "StepFailed",
    "Tool",
    "cache_dir",
    "cores",
    "find",
    "nangate45",
    "once",
    "require",
    "run_step",
    "together",
]
