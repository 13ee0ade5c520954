"""The arithmetic of sizes that engines, their references and the shell share."""


def ceil_log2(count: int) -> int:
    return (count - 1).bit_length()


def power_of_two(count: int) -> int:
    """The least power of two that is at least `count`."""
    return 1 << ceil_log2(count)
