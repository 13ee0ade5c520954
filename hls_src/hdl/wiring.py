"""Instances, the ends of typed connections, and `connect`, which joins them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dexgen.hdl.bits import Bits, Wiring, bits, constant
from dexgen.hdl.definition import Module, PortGroup
from dexgen.hdl.scope import Net, current, drive, port_in, port_out, scan_port, wire, wrapped
from dexgen.hdl.signatures import Signature, Stream
from dexgen.ports import TEST_ENABLE, Port


@dataclass(frozen=True)
class Pin:
    """A port of an instance. Nothing can read an input's pin; `connect` gives it something to read."""

    owner: Instance
    port: Port

    def __len__(self) -> int:
        return self.port.width

    @property
    def label(self) -> str:
        return f"{self.owner._name}.{self.port.name}"


class Bundle:
    """One end of a connection: a signal for each member of `signature`, as attributes or by name.

    A source drives the forward members. Seen from inside a module, the ports from `bundle_in` are a source.
    MyHDL processes may use the attributes: `x.ready.next = not busy`.
    """

    def __init__(self, label: str, signature: Signature, is_source: bool, ends: Mapping[str, Wiring]) -> None:
        self.label, self.signature, self.is_source, self._ends = label, signature, is_source, ends
        if taken := ends.keys() & {*vars(self), "fields"}:
            raise ValueError(f"a member of {label} must not be named {min(taken)}, which a bundle uses itself")

    def __getitem__(self, member: str) -> Net:
        end = self._ends[member]
        return end.owner[end.port.name] if isinstance(end, Pin) else end

    def __getattr__(self, member: str) -> Net:
        if member.startswith("_") or member not in self._ends:
            raise AttributeError(f"{self.label} has no member {member}: only {', '.join(self._ends)}")
        return self[member]

    @property
    def fields(self) -> dict[str, Net]:
        """The signals that are carried, by name: all but `valid` and `ready`."""
        return {name: self[name] for name in self.signature.fields}


class Instance:
    """A placed module. Its bundles, and what each port is connected to, are attributes or go by name."""

    def __init__(self, name: str, child: Module) -> None:
        self._name, self._child, self._wired = name, child, dict[str, Wiring]()

    def __getitem__(self, name: str) -> Any:
        if name in self._wired:
            return self._wired[name]
        if group := self._child.bundles.get(name):
            pins = {member: Pin(self, self._child.ports[port]) for member, port in group.ports.items()}
            return Bundle(f"{self._name}.{name}", group.signature, group.is_output, pins)
        if not (port := self._child.ports.get(name)):
            raise ValueError(f"{self._child.name} has no port {name}")
        if not port.is_output:
            return Pin(self, port)
        self._attach(port, wire(f"{self._name}_{name}", port.width))
        return self._wired[name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def _attach(self, port: Port, wiring: Wiring) -> None:
        if port.name in self._wired:
            raise ValueError(f"{self._name}.{port.name} must have one driver, but is connected twice")
        wiring = constant(wiring, port.width) if isinstance(wiring, int) else wiring
        if len(wiring) != port.width:
            raise ValueError(f"{self._name}.{port.name} has {port.width} bits, but was given {len(wiring)}")
        current.get().use(wiring, driven=port.is_output)
        self._wired[port.name] = wiring

    def __str__(self) -> str:
        """Its Verilog, once the module that holds it is complete."""
        lines = []
        for port in self._child.ports.values():
            if not port.is_output and port.name not in self._wired:
                raise ValueError(f"input {port.name} of {self._name} ({self._child.name}) is not connected")
            lines.append(wrapped(f".{port.name}({bits(self[port.name]).verilog()})", "    "))
        return f"\n{self._child.name} {self._name} (\n" + ",\n".join(lines) + "\n);"


def instance(name: str, child: Module, /, **connections: Wiring) -> Instance:
    """Place `child`, and connect each port or bundle that is named. An input also takes an int.

    An output that is left out gets a new wire, `<name>_<port>`. An input that is left out waits for `connect`, and
    raises ValueError if the module ends without it. So do a name that `child` lacks and a wrong width.
    """
    scope, placed = current.get(), Instance(name, child)
    if strays := connections.keys() - child.ports.keys() - child.bundles.keys():
        raise ValueError(f"{child.name} has no port {', '.join(sorted(strays))}")
    if TEST_ENABLE in child.ports and TEST_ENABLE not in connections:
        connections[TEST_ENABLE] = scan_port()
    for label, given in connections.items():
        if group := child.bundles.get(label):
            connect(*((placed[label], given) if group.is_output else (given, placed[label])))
        else:
            pin = Pin(placed, child.ports[label])
            _join(*((pin, given) if pin.port.is_output else (given, pin)))
    bundled = {port for group in child.bundles.values() for port in group.ports.values()}
    for port in child.ports.values():
        if port.is_output and port.name not in bundled:
            placed[port.name]
    scope.children[child.name] = child
    scope.statements.append(placed)
    return placed


def _declare(name: str, signature: Signature, prefix: str | None, is_output: bool) -> Bundle:
    group, bundles = PortGroup(signature, f"{name}_" if prefix is None else prefix, is_output), current.get().bundles
    if name in bundles:
        raise ValueError(f"the bundle {name} is declared twice")
    bundles[name] = group
    nets = {
        member: (port_out if is_output != is_backward else port_in)(group.ports[member], width)
        for member, width, is_backward in signature.members
    }
    return Bundle(name, signature, not is_output, nets)


def bundle_in(name: str, signature: Signature, prefix: str | None = None) -> Bundle:
    """Ports by which this module is a connection's sink. Each is named `<name>_<member>`, or `<prefix><member>`."""
    return _declare(name, signature, prefix, is_output=False)


def bundle_out(name: str, signature: Signature, prefix: str | None = None) -> Bundle:
    """Ports by which this module is a connection's source. They are named as those of `bundle_in`."""
    return _declare(name, signature, prefix, is_output=True)


def _end(signature: Signature, is_source: bool, ends: Mapping[str, Wiring]) -> Bundle:
    label, widths = f"the {'source' if is_source else 'sink'} of a {signature.kind}", signature.widths
    if ends.keys() != widths.keys():
        raise ValueError(f"{label} must be given {', '.join(widths)}, not {', '.join(ends)}")
    sized = {name: constant(end, widths[name]) if isinstance(end, int) else end for name, end in ends.items()}
    for name, end in sized.items():
        if len(end) != widths[name]:
            raise ValueError(f"{name} of {label} has {widths[name]} bits, but was given {len(end)}")
    return Bundle(label, signature, is_source, sized)


def source_of(signature: Signature, /, **ends: Wiring) -> Bundle:
    """A source made of loose wiring: one for each member, or an int for a forward one. Raises ValueError if not."""
    return _end(signature, True, ends)


def sink_of(signature: Signature, /, **ends: Wiring) -> Bundle:
    """A sink made of loose wiring: one for each member, or an int for a backward one. Raises ValueError if not."""
    return _end(signature, False, ends)


def with_fields(stream: Bundle, /, **fields: Wiring) -> Bundle:
    """The same end of `stream`, with its `valid` and `ready`, that carries `fields` in place of its own."""
    signature = Stream(**{name: len(field) for name, field in fields.items()})
    handshake = {name: stream._ends[name] for name in ("valid", "ready")}
    return Bundle(stream.label, signature, stream.is_source, {**handshake, **fields})


def connect(source: Bundle | Wiring, *sinks: Bundle | Wiring) -> None:
    """Join `source` to each of `sinks`: all are bundles, or all are single signals such as an instance's ports.

    Raises ValueError, naming both ends, unless
    1. `source` is a source and each of `sinks` is a sink;
    2. they are of one kind, and have the same members, each as wide and running the same way;
    3. there is one sink, or no member runs backward;
    4. nothing else drives what this drives.
    """
    for sink in sinks:
        try:
            if isinstance(source, Bundle) or isinstance(sink, Bundle):
                _check(source, sink, len(sinks))
                for name, _, is_backward in source.signature.members:
                    ends = source._ends[name], sink._ends[name]
                    _join(*(ends[::-1] if is_backward else ends))
            else:
                _join(source, sink)
        except ValueError as error:
            raise ValueError(f"cannot connect {_label(source)} to {_label(sink)}: {error}") from None


def _label(end: Bundle | Wiring) -> str:
    return str(end) if isinstance(end, int) else end.verilog() if isinstance(end, Bits) else end.label


def _check(source: Bundle | Wiring, sink: Bundle | Wiring, sinks: int) -> None:
    kinds = [end.signature.kind if isinstance(end, Bundle) else "signal" for end in (source, sink)]
    if kinds[0] != kinds[1]:
        raise ValueError(f"both ends must be of one kind, not {kinds[0]} and {kinds[1]}")
    if not source.is_source or sink.is_source:
        first, second = ("source" if end.is_source else "sink" for end in (source, sink))
        raise ValueError(f"a connection must run from a source to a sink, not from a {first} to a {second}")
    given, taken = ({member.name: member for member in end.signature.members} for end in (source, sink))
    if strays := given.keys() ^ taken.keys():
        owner = source if min(strays) in given else sink
        raise ValueError(f"both ends must have the same members, but only {owner.label} has {min(strays)}")
    for name, width, is_backward in given.values():
        if width != taken[name].width:
            raise ValueError(f"{name} must be as wide at both ends, not {width} and {taken[name].width} bits")
        if is_backward != taken[name].is_backward:
            raise ValueError(
                f"{name} must run one way, but {'neither end drives' if is_backward else 'both ends drive'} it"
            )
        if is_backward and sinks > 1:
            raise ValueError(f"{name} runs backward, so there must be 1 sink, not {sinks}")


def _join(driver: Wiring, driven: Wiring) -> None:
    """One signal. An instance's output goes straight to what it drives, unless it has a wire already."""
    if isinstance(driven, Pin) and driven.port.is_output:
        raise ValueError(f"{driven.label} is an output, which nothing else may drive")
    if isinstance(driver, Pin):
        if not driver.port.is_output:
            raise ValueError(f"{driver.label} is an input, which drives nothing")
        if not isinstance(driven, Pin) and driver.port.name not in driver.owner._wired:
            return driver.owner._attach(driver.port, driven)
        driver = driver.owner[driver.port.name]
    if isinstance(driven, Pin):
        return driven.owner._attach(driven.port, driver)
    return drive(driven, constant(driver, len(driven)) if isinstance(driver, int) else driver)
