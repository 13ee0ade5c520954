"""The failures that users see, each with its exit status."""


class DexgenError(Exception):
    """A failure whose message is the whole story: the command line shows no traceback for it."""

    exit_status = 1


class CheckFailed(DexgenError):
    """The design did not pass a check: a mismatch, or timing missed."""

    exit_status = 1


class BadInput(DexgenError):
    """A parameter, file or array that cannot be used."""

    exit_status = 2


class ToolError(DexgenError):
    """An outside program is missing or failed."""

    exit_status = 3
