"""The DEX paper's own inputs to the system model, for one 192 x 192 patch. All are quoted from arXiv 2610.11748."""

from __future__ import annotations

from typing import NamedTuple

from dexgen.flows.system.model import MIB, Workload, sharing

OUTPUTS = (1, 2, 4, 8)
_ASSUMED_DIVERGENCE = 0.08  # At eight outputs.
_CYCLES, _FULL_CYCLES, _TRANSACTIONS = 45.71e6, 74_188_800, 2_691_072
_MACS = 2_162_294_784
_ACTIVATION_MIB, _WEIGHT_MIB = 242.4, 2.8


class _Layers(NamedTuple):
    """Layers that fill the outputs alike. `activation_mib` is what one output reads for them."""

    filters: int
    transactions: int
    cycles: float
    activation_mib: float


# The head has 3 filters over 16 channels and takes 24 cycles, less the 2.14 points that the sign policy saves.
_HEAD = _Layers(3, 3 * 192**2, 3 * 192**2 * 24 - 0.0214 * _FULL_CYCLES, 3 * 192**2 * 16 / MIB)
# Every other layer has a multiple of 16 filters.
_BODY = _Layers(16, _TRANSACTIONS - _HEAD.transactions, _CYCLES - _HEAD.cycles, _ACTIVATION_MIB - _HEAD.activation_mib)


def is_papers_unet(macs: float, transactions: float = _TRANSACTIONS) -> bool:
    """Whether a sample of that much work is the one that the paper's figures are for."""
    return (macs, transactions) == (_MACS, _TRANSACTIONS)


def paper_workload(outputs: int) -> Workload:
    divergence, clocks, read_mib = 1 + _ASSUMED_DIVERGENCE * sharing(outputs), 0.0, _WEIGHT_MIB
    for layers in (_BODY, _HEAD):
        busy = layers.filters / -(-layers.filters // outputs)
        clocks += (layers.cycles * divergence + layers.transactions) / busy  # One launch clock for each tile.
        read_mib += layers.activation_mib / busy
    return Workload(
        outputs,
        clocks,
        _TRANSACTIONS,
        divergence,
        engine_area_mm2=0.858,
        engine_energy_mj=0.726,
        engine_leakage_mw=0.0,
        sram_mib=3.289,
        read_mib=read_mib,
        write_mib=5.1,
        external_mib=3.08,
    )
