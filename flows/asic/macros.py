"""SRAM macros: what one is, from its Liberty or from stated constants, and Verilog that stands for it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from dexgen.errors import BadInput
from dexgen.flows.asic.description import Description
from dexgen.flows.asic.liberty import Cell, Library, Pin, read_liberty
from dexgen.flows.asic.liberty_syntax import Group, truth_table, variables
from dexgen.memories import SINGLE_PORT, TWO_PORT, Memory

LIBERTY, CONSTANTS = "macros", "constants"
"""Where a macro's figures come from."""
_MIB_BITS = 8 << 20
_NEEDED_ROLES = ("clock", "address", "d", "q")
_PIN_FF = 5.0
_CONSTANT_HEADING = [
    'delay_model : table_lookup; time_unit : "1ns"; capacitive_load_unit (1, ff);',
    *(
        f"{what}_threshold_pct_{edge} : {percent};"
        for what, percent in (("input", 50), ("output", 50), ("slew_lower", 30), ("slew_upper", 70))
        for edge in ("rise", "fall")
    ),
]


@dataclass(frozen=True)
class Macro:
    """A memory that a netlist holds as one instance.

    `pins` gives the port of each role that it has, and `widths` the bits of every port. On a rising clock it writes
    `d` at `address` if `enable` and `write` are active, in the bits whose `mask` is active. With one port it reads to
    `q` if `enable` and `read` are active and `write` is not; with two, from `read_address` if `read` is active.
    A role that it lacks counts as active, and `q` holds between reads. Other inputs are tied low, or `tied_high`.
    Energies are of one access, and `liberty` has its timing by corner.
    """

    name: str
    words: int
    width: int
    pins: Mapping[str, str]
    widths: Mapping[str, int]
    area_um2: float
    read_j: float = 0.0
    write_j: float = 0.0
    leakage_w: float = 0.0
    source: str = LIBERTY
    family: str = ""
    active_low: frozenset[str] = frozenset()
    tied_high: tuple[str, ...] = ()
    spare_outputs: tuple[str, ...] = ()
    capacitances_ff: Mapping[str, float] = field(default_factory=dict, repr=False)
    liberty: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def ports(self) -> str:
        return TWO_PORT if "read_address" in self.pins else SINGLE_PORT

    @property
    def mask_bits(self) -> int:
        """The data bits that each pin of the mask covers, or 0 if it has no mask."""
        return -(-self.width // self.widths[self.pins["mask"]]) if "mask" in self.pins else 0

    @property
    def outputs(self) -> tuple[str, ...]:
        return (self.pins["q"], *self.spare_outputs)

    def verilog(self, body: str = "") -> str:
        """A module with its ports, and by default nothing inside."""
        ports = (
            f"{'output' if port in self.outputs else 'input'} {f'[{bits - 1}:0] ' * (bits > 1)}\\{port} "
            for port, bits in self.widths.items()
        )
        return f"module \\{self.name} ({', '.join(ports)});\n{body}endmodule\n"

    def model(self) -> str:
        """Verilog that does what this class says."""

        def active(role: str) -> str:
            return f"{'~' * (role in self.active_low)}\\{self.pins[role]} " if role in self.pins else "1'b1"

        clock, address, d, q = map(active, _NEEDED_ROLES)
        writes, step = f"{active('enable')} & {active('write')}", self.mask_bits or self.width
        reads, read_address = f"{active('enable')} & {active('read')} & ~({active('write')})", address
        if self.ports == TWO_PORT:
            reads, read_address = active("read"), active("read_address")
        spans = [f"[{min(low + step, self.width) - 1}:{low}]" for low in range(0, self.width, step)]
        lines = [
            f"reg [{self.width - 1}:0] dexgen_cells [0:{self.words - 1}];",
            f"reg [{self.width - 1}:0] dexgen_word, dexgen_q;",
            f"wire [{len(spans) - 1}:0] dexgen_mask = {active('mask')};",
            f"assign {q} = dexgen_q;",
            f"always @(posedge {clock}) begin",
            f"  if ({reads}) dexgen_q <= dexgen_cells[{read_address}];",
            f"  if ({writes}) begin",
            f"    dexgen_word = dexgen_cells[{address}];",
            *(f"    if (dexgen_mask[{i}]) dexgen_word{span} = {d}{span};" for i, span in enumerate(spans)),
            f"    dexgen_cells[{address}] <= dexgen_word;",
            "  end",
            "end",
        ]
        return self.verilog("".join(f"{line}\n" for line in lines))


def read_macros(family: str, table: Description, corners: list[str]) -> Iterator[Macro]:
    """The macros of one table under `memories`, with their figures at the first of `corners`.

    Raises `BadInput` for a macro that the table does not describe.
    """
    files = {corner: found.found for corner, found in table.get("liberty", {}).items()}
    if corners[0] not in files:
        raise BadInput(f"memories.{family}.liberty has no files for the corner {corners[0]}")
    texts: dict[str, dict[str, str]] = {}
    for corner in corners:
        for library in map(read_liberty, files.get(corner, ())):
            for name in library.cells:
                texts.setdefault(name, {})[corner] = _with_limits_in_its_unit(library)
    for library in map(read_liberty, files[corners[0]]):
        for group in library.group.find("cell"):
            yield _macro(family, table, library, group, texts[group.names[0]])


def _with_limits_in_its_unit(library: Library) -> str:
    """IHP's macros give the largest load in farads, whatever their unit. No tool could meet that limit as it reads."""

    def restated(found: re.Match[str]) -> str:
        limit = float(found[2])
        return f"{found[1]}{limit * 1e15 / library.units.capacitance_ff:g}" if limit < 1e-9 else found[0]

    return re.sub(r'(max_capacitance\s*:\s*)"?(\d[\d.]*(?:[eE][+-]?\d+)?)"?', restated, library.text)


def _macro(family: str, table: Description, library: Library, group: Group, texts: Mapping[str, str]) -> Macro:
    cell = library.cells[group.names[0]]
    types = {kind.names[0]: kind.attributes for kind in (*library.group.find("type"), *group.find("type"))}
    ports = {name: (pin, 1) for name, pin in cell.pins.items()}
    for bus in group.find("bus"):
        bits = types.get(bus.attributes.get("bus_type", ""), {}).get("bit_width", "")
        if not (bits.isdecimal() and re.fullmatch(r"\w+", bus.names[0])):
            raise BadInput(f"the bus {bus.names[0]!r} of the macro {cell.name} needs a plain name and a bit_width")
        ports[bus.names[0]] = Pin(bus.names[0], bus, library), int(bits)
    ports = {name: port for name, port in ports.items() if port[0].direction in ("input", "output")}

    given = table.get("pins", {})
    pins = {role: pin.lstrip("!") for role, pin in given.items()}
    needed = (*_NEEDED_ROLES, "read" if "read_address" in pins else "write")
    if lacking := [role for role in needed if role not in pins] + ["enable"] * (not pins.keys() & {"enable", "read"}):
        raise BadInput(f"memories.{family}.pins does not name the {lacking[0]} pin")
    if strays := [pin for pin in (*pins.values(), *table.get("tied_high", ())) if pin not in ports]:
        raise BadInput(f"the macro {cell.name} has no pin {strays[0]}, which memories.{family} names")
    low = frozenset(role for role, pin in given.items() if pin.startswith("!"))
    width, most = ports[pins["d"]][1], 1 << ports[pins["address"]][1]
    words = dict(table.get("words", ())).get(cell.name) or _words_in_name(cell.name, width, most)
    if words > most:
        raise BadInput(f"the macro {cell.name} has addresses for {most} words, not {words}")

    def energy_j(*active: str) -> float:
        levels = dict.fromkeys(table.get("tied_high", ()), True)
        levels |= {pin: (role in active) != (role in low) for role, pin in pins.items()}
        return _clock_energy_j(cell, pins.get("read_clock" if "read" in active else "", pins["clock"]), levels)

    return Macro(
        cell.name,
        words,
        width,
        pins,
        {name: bits for name, (_, bits) in ports.items()},
        cell.area_um2,
        energy_j("enable", "read"),
        energy_j("enable", "write", "mask"),
        cell.leakage_nw * 1e-9,
        family=family,
        active_low=low,
        tied_high=table.get("tied_high", ()),
        spare_outputs=tuple(
            name for name, (pin, _) in ports.items() if pin.direction == "output" and name != pins["q"]
        ),
        capacitances_ff={name: pin.capacitance_ff for name, (pin, _) in ports.items()},
        liberty=texts,
    )


def _words_in_name(name: str, width: int, most: int) -> int:
    """Liberty has no count of words. A name such as `sram_96x32` gives it; failing that, every address is a word."""
    sizes = [sorted(map(int, pair), key=lambda size: size == width) for pair in re.findall(r"(\d+)x(\d+)", name, re.I)]
    return next((words for words, bits in sizes if bits == width and most // 2 < words <= most), most)


def _clock_energy_j(cell: Cell, clock: str, levels: Mapping[str, bool]) -> float:
    """Of one whole pulse, with the other pins at `levels` or low."""

    def holds(when: str) -> bool:
        names = variables(when)
        return bool(truth_table(when, names)[sum(levels.get(name, False) << i for i, name in enumerate(names))])

    arcs = cell.pins[clock].internal_power
    chosen = [arc for arc in arcs if arc.when and holds(arc.when)] or [arc for arc in arcs if not arc.when]
    return 1e-15 * sum(float(table.values[0, 0]) for arc in chosen for table in arc.tables.values())


def from_constants(name: str, memory: Memory, constants: Mapping[str, float], corners: list[str]) -> Macro:
    """The module `name` of `blocks.memory` as one macro, with the figures that `constants` give its size."""
    address = memory.address_bits
    if memory.ports == SINGLE_PORT:
        ports = {"enable": ("enable", 1), "write": ("write", 1), "address": ("address", address)}
    else:
        ports = {"write": ("write", 1), "address": ("write_address", address)}
        ports |= {"read": ("read", 1), "read_address": ("read_address", address)}
    ports |= {"mask": ("byte_enable", memory.width // 8)} if memory.byte_enables else {}
    ports |= {"clock": ("clk", 1), "d": ("d", memory.width), "q": ("q", memory.width)}
    widths, mib = dict(ports.values()), memory.bits / _MIB_BITS
    return Macro(
        name,
        memory.words,
        memory.width,
        {role: port for role, (port, _) in ports.items()},
        widths,
        mib * constants["mm2_per_mib"] * 1e6,
        memory.width / 8 * constants["read_pj_per_byte"] * 1e-12,
        memory.width / 8 * constants["write_pj_per_byte"] * 1e-12,
        mib * constants["leakage_mw_per_mib"] * 1e-3,
        CONSTANTS,
        capacitances_ff=dict.fromkeys(widths, _PIN_FF),
        liberty=dict.fromkeys(corners, _constant_liberty(name, widths, constants)),
    )


def _constant_liberty(name: str, widths: Mapping[str, int], constants: Mapping[str, float]) -> str:
    def timing(kind: str, **tables: float) -> str:
        values = " ".join(f'{table} (scalar) {{ values ("{value:g}"); }}' for table, value in tables.items())
        return f'timing () {{ related_pin : "clk"; timing_type : {kind}; {values} }}'

    access, setup = constants["access_ns"], constants["setup_ns"]
    reads = timing("rising_edge", cell_rise=access, cell_fall=access, rise_transition=setup, fall_transition=setup)
    takes = timing("setup_rising", rise_constraint=setup, fall_constraint=setup)
    ports = []
    for port, bits in widths.items():
        body = f"direction : output; {reads}" if port == "q" else f"direction : input; capacitance : {_PIN_FF};"
        body += " clock : true;" if port == "clk" else "" if port == "q" else f" {takes}"
        ports.append(f"bus ({port}) {{ bus_type : bits_{bits}; {body} }}" if bits > 1 else f"pin ({port}) {{ {body} }}")
    types = [
        f"type (bits_{n}) {{ base_type : array; data_type : bit; bit_width : {n}; bit_from : {n - 1}; bit_to : 0; }}"
        for n in sorted(set(widths.values()))
    ]
    return "\n".join([f"library ({name}) {{", *_CONSTANT_HEADING, *types, f"cell ({name}) {{", *ports, "}", "}", ""])
