"""The NPU's compiler: `lowering/` turns a graph into stages, and `scheduling/` turns those into commands."""
