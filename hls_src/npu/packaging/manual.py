"""The registers, the errors and the commands' fields, as Markdown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from dexgen.npu.commands import COMPUTE, TRANSFER, Format
from dexgen.npu.registers import ERRORS, REGISTERS
from dexgen.npu.shape import Npu
from dexgen.support.files import MARK


def _table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    head, *body = (f"| {' | '.join(map(str, row))} |\n" for row in (heads, *rows))
    return "".join([head, "|---" * len(heads) + "|\n", *body])


def register_table() -> str:
    rows = ((f"0x{each.address:02X}", f"`{each.name}`", each.access, each.meaning) for each in REGISTERS.values())
    return _table(("Offset", "Register", "Access", "Meaning"), rows)


def error_table() -> str:
    rows = ((error.value, error.name, cause[0].upper() + cause[1:]) for error, cause in ERRORS.items())
    return _table(("`error`", "Name", "Cause"), rows)


def field_table(form: Format) -> str:
    rows = []
    for field in form.fields:
        span = form.spans[field.name]
        place = f"{span.stop - 1}:{span.start}" if field.bits > 1 else span.start
        rows.append((place, f"`{field.name}`", field.meaning + "; signed" * field.signed))
    return _table(("Bits", "Field", "Meaning"), rows)


def register_page(npu: Npu) -> str:
    parts = [
        f"<!-- {MARK} -->\n# Registers\n",
        f"Each has 32 bits. In this design, `design` holds 0x{npu.digest:08X}.\n",
        register_table(),
        "# Errors\n",
        error_table(),
    ]
    for form in (COMPUTE, TRANSFER):
        size = f"It has {form.size} bytes, little-endian. The bits from {form.used_bits} on must be zero.\n"
        parts += [f"# A {form.name} command\n", size, field_table(form)]
    return "\n".join(parts)
