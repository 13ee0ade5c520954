"""Activity from another simulator's value change dump."""

import gzip
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from vcd.reader import Token, TokenKind, VCDParseError, tokenize

from dexgen.errors import BadInput
from dexgen.flows.asic.gates.activity import Activity
from dexgen.flows.asic.gates.netlist import FlatNetlist, Nets

MIN_COVERAGE = 0.99
_NANOSECONDS = {unit: 1e9 / 1000**n for n, unit in enumerate(("s", "ms", "us", "ns", "ps", "fs", "as", "zs"))}


class _Signal:
    """One dumped vector: the nets that it stands for, and counts for each bit from the left."""

    def __init__(self, size: int) -> None:
        self.aliases: list[Nets] = []
        self.value = ""
        self.toggles = [0.0] * size
        self.high = [0] * size
        """Times of falls less times of rises."""

    def change(self, value: int | str, now: int) -> None:
        text = f"{value:b}" if isinstance(value, int) else value.lower()
        text = text.rjust(len(self.high), "0" if text[0] in "01" else text[0])
        for bit, (old, new) in enumerate(zip(self.value or "?" * len(text), text, strict=True)):
            if old != new:
                self.high[bit] += now * ((old == "1") - (new == "1"))
                self.toggles[bit] += 0 if old == "?" else 1 if old + new in ("01", "10") else 0.5
        self.value = text


def read_vcd(path: Path, netlist: FlatNetlist, scope: str, period_ns: float) -> Activity:
    """Count the transitions under ``scope`` (such as "tb/u") in a .vcd or .vcd.gz file.

    A change to or from X is half a transition. A dump that misses over 1 % of the pins is refused.
    """
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
            tokens = tokenize(stream)
            signals, tick_ns = _declarations(tokens, netlist, tuple(scope.strip("/").split("/")))
            coverage = _coverage(netlist, [nets for signal in signals.values() for nets in signal.aliases])
            if coverage < MIN_COVERAGE:
                raise BadInput(f"scope {scope} of {path} covers only {coverage:.1%} of the pins of {netlist.top}")
            start, end = _play(tokens, signals)
    except (OSError, EOFError, ValueError, VCDParseError) as error:
        raise BadInput(f"cannot read the dump {path}: {error}") from None
    if end <= start:
        raise BadInput(f"no time passes in {path}")
    toggles, duty = np.zeros((2, netlist.nets))
    for signal in signals.values():
        high = np.array(signal.high) + end * (np.array(list(signal.value or "x")) == "1")
        for nets in signal.aliases:
            toggles[nets[::-1]], duty[nets[::-1]] = signal.toggles, high / (end - start)
    duty[1] = 1
    return Activity((end - start) * tick_ns / period_ns, toggles, duty, coverage)


def _declarations(
    tokens: Iterator[Token], netlist: FlatNetlist, root: tuple[str, ...]
) -> tuple[dict[str, _Signal], float]:
    """The signals that are wires of the netlist, by identifier code, and the length of a tick."""
    scopes = {root + scope.path: scope for scope in netlist.scopes}
    signals: dict[str, _Signal] = {}
    path: tuple[str, ...] = ()
    tick_ns = 1.0
    for token in tokens:
        if token.kind is TokenKind.SCOPE:
            path += (token.scope.ident,)
        elif token.kind is TokenKind.UPSCOPE:
            path = path[:-1]
        elif token.kind is TokenKind.TIMESCALE:
            tick_ns = int(token.timescale.magnitude) * _NANOSECONDS[token.timescale.unit.value]
        elif token.kind is TokenKind.ENDDEFINITIONS:
            break
        elif token.kind is TokenKind.VAR and (scope := scopes.get(path)):
            var = token.var
            if wire := scope.module.wires.get(var.reference):
                bits, indices = wire
                if isinstance(var.bit_index, int) and indices and var.bit_index in indices:
                    bits = bits[[indices.index(var.bit_index)]]
                if len(bits) == var.size:
                    signals.setdefault(var.id_code, _Signal(var.size)).aliases.append(scope.nets[bits])
    return signals, tick_ns


def _coverage(netlist: FlatNetlist, dumped: list[Nets]) -> float:
    """The share of pins with activity. Constants need none, and an unconnected pin has no wire to dump."""
    missing = netlist.mask(scope.nets[bits] for scope in netlist.scopes for bits, _ in scope.module.wires.values())
    missing &= ~netlist.mask([np.arange(2), *dumped])
    pins = np.concatenate([nets for group in netlist.instances for nets in group.pins.values()])
    return 1 - float(missing[pins].mean())


def _play(tokens: Iterator[Token], signals: dict[str, _Signal]) -> tuple[int, int]:
    """Apply every change; the first and last time."""
    start, now = None, 0
    for token in tokens:
        if token.kind is TokenKind.CHANGE_TIME:
            now = token.time_change
        elif token.kind in (TokenKind.CHANGE_SCALAR, TokenKind.CHANGE_VECTOR):
            change = token.scalar_change if token.kind is TokenKind.CHANGE_SCALAR else token.vector_change
            if signal := signals.get(change.id_code):
                start = now if start is None else start
                signal.change(change.value, now)
    return now if start is None else start, now
