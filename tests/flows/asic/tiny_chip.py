"""The least design with a memory, a clock gate and a test enable, in place of a shell; and a platform for it."""

from unittest import mock

from dexgen.blocks.memory import ram
from dexgen.blocks.storage import gated_register
from dexgen.design import Design
from dexgen.flows import generate
from dexgen.hdl import RamPort, bundle_in, instance, module, port_in, port_out, scanning, unused
from dexgen.support.tools import nangate45


@module("tiny_chip")
def _chip(words, width):
    clk, port = port_in("clk"), bundle_in("port", RamPort(words, width))
    unused(port_in("rst"))
    instance("memory", ram(words, width), clk=clk, port=port)
    instance("last", gated_register(width), clk=clk, enable=port.write, d=port.d, q=port_out("written", width))
    return []


def generate_chip(folder, words, width):
    with scanning(True):
        top = _chip(words, width)
    with mock.patch("dexgen.emit.top_module", return_value=top):
        generate(Design(groups=1, lanes=8, shell="axi", scan=True), folder)
    return folder


PINS = 'clock = "CK", enable = "!CEN", write = "!WEN", address = "A", d = "D", q = "Q"'


def macro_liberty(name, words, width, area, mask_pins=0, access_ns=0.4, second_port=False):
    """An SRAM with active-low controls. A read takes 2 pJ, a write 3 pJ, and it leaks 5 µW."""
    address = max(1, (words - 1).bit_length())
    buses = {
        "A": address,
        "D": width,
        **({"M": mask_pins} if mask_pins else {}),
        **({"RA": address} if second_port else {}),
    }

    def timing(kind, **tables):
        values = "".join(f'{table} (scalar) {{ values ("{value}"); }}' for table, value in tables.items())
        return f'timing () {{ related_pin : "CK"; timing_type : {kind}; {values} }}'

    taken = (
        f"direction : input; capacitance : 0.002; {timing('setup_rising', rise_constraint=0.1, fall_constraint=0.1)}"
    )
    given = timing("rising_edge", cell_rise=access_ns, cell_fall=access_ns, rise_transition=0.05, fall_transition=0.05)
    energies = "".join(
        f'internal_power () {{ when : "{when}"; rise_power (scalar) {{ values ("{pj}"); }} }}'
        for when, pj in (("CEN", 0.1), ("!CEN & WEN", 2), ("!CEN & !WEN", 3))
    )
    lines = [
        f'library ({name}) {{ time_unit : "1ns"; capacitive_load_unit (1, pf); leakage_power_unit : "1uW";',
        "delay_model : table_lookup;",
        *(
            f"{what}_threshold_pct_{edge} : {level};"
            for what, level in (("input", 50), ("output", 50), ("slew_lower", 30), ("slew_upper", 70))
            for edge in ("rise", "fall")
        ),
        *(
            f"type (b{n}) {{ base_type : array; data_type : bit; bit_width : {n}; bit_from : {n - 1}; bit_to : 0; }}"
            for n in set(buses.values())
        ),
        f"cell ({name}) {{ area : {area}; cell_leakage_power : 5;",
        f"pin (CK) {{ direction : input; clock : true; capacitance : 0.01; {energies} }}",
        *(f"pin ({pin}) {{ {taken} }}" for pin in ("CEN", "WEN", "REN", "MARGIN")),
        *(f"bus ({bus}) {{ bus_type : b{n}; {taken} }}" for bus, n in buses.items()),
        f'bus (Q) {{ bus_type : b{width}; direction : output; max_capacitance : "6.4e-14"; {given} }}',
        "} }",
    ]
    return "\n".join(lines) + "\n"


def write_platform(folder, macros, pins=PINS, more="", slow_ns=None):
    """`process.toml`: Nangate45's cells and `macros`, each the arguments of `macro_liberty` after the name."""
    (folder / "sram").mkdir(parents=True, exist_ok=True)
    corners = {"typical": {}, **({"slow": {"access_ns": slow_ns}} if slow_ns else {})}
    for words, width, *rest in macros:
        for corner, timing in corners.items():
            name = f"sram_{words}x{width}"
            text = macro_liberty(name, words, width, *rest, **timing, second_port="read_address" in pins)
            (folder / f"sram/{name}_{corner}.lib").write_text(text)
    lines = [
        'name = "mine"\nperiod_ns = 3\n[corners]',
        *(f'{corner} = "{nangate45().liberty}"' for corner in corners),
        f'[memories.sram]\npins = {{ {pins} }}\ntied_high = "MARGIN"\n{more}\n[memories.sram.liberty]',
        *(f'{corner} = "sram/*_{corner}.lib"' for corner in corners),
    ]
    (folder / "process.toml").write_text("\n".join(lines) + "\n")
    return folder / "process.toml"
