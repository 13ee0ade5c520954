"""The NPU: a block that runs a whole compiled network from memory. `docs/npu.md` describes it."""
