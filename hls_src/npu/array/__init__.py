"""The NPU's array: `stream` or `parallel`, with weights loaded a pass ahead and partial sums kept in a tile.

`top.py` has the block diagram and the timing.
"""
