"""An order of stages in which large images die early."""

from __future__ import annotations

from collections.abc import Sequence

from dexgen.compiler.npu.stages import Stage


def hoisted(stages: Sequence[Stage]) -> tuple[Stage, ...]:
    """Each stage that is the last to read more than it writes moves up, to just after the others that use its inputs.

    So the shortcut of a residual block runs before the block's second layer, which then has more of the SRAM.
    """
    last_reader = {image.storage: stage for stage in stages for image in stage.inputs}
    ordered: list[Stage] = []
    for stage in stages:
        read, at = {image.storage for image in stage.inputs}, len(ordered)
        freed = sum(each.size for each in read if last_reader[each] is stage and each.content is None)
        while freed > stage.output.storage.size and at and read.isdisjoint(_used(ordered[at - 1])):
            at -= 1
        ordered.insert(at or len(ordered), stage)  # One that reads only what the host gave frees nothing.
    return tuple(ordered)


def _used(stage: Stage) -> set[object]:
    return {image.storage for image in (*stage.inputs, stage.output)}
