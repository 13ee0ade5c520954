"""Post-training quantization: choose what to round, have onnxruntime's quantizer round it, and measure the loss."""

from __future__ import annotations

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import onnx

from dexgen.compiler.frontends.onnx.graph import OnnxGraph
from dexgen.compiler.frontends.onnx.reading import read_model
from dexgen.compiler.frontends.onnx.runtime import blame_input
from dexgen.compiler.samples import Inputs
from dexgen.errors import BadInput, CheckFailed
from dexgen.flows.calibration.dataset import spread
from dexgen.flows.network.network import Network
from dexgen.flows.network.tensor_files import read_inputs
from dexgen.flows.quantization import fallback
from dexgen.flows.quantization.assembly import Parts, Recipe, Scheme
from dexgen.flows.quantization.equalisation import equalised
from dexgen.flows.quantization.fallback import BEARABLE, GOOD, NOTABLE, Change, LayerErrors
from dexgen.flows.quantization.loss import worst_error
from dexgen.flows.quantization.preparation import batch_norms_as_layers, prepare
from dexgen.flows.quantization.ranges import Ranges, choose_ranges
from dexgen.flows.quantization.regions import Region, find_regions, float_layers, needs_host
from dexgen.flows.quantization.rounding import Rounding
from dexgen.flows.quantization.survey import Reference, Survey
from dexgen.support import files
from dexgen.support.outputs import write_file
from dexgen.support.seal import blank_seal
from dexgen.support.values import unknown

log = logging.getLogger(__name__)

_WORST_LAYERS = 5
_SAME = 0.98  # of a classifier's decisions
_EQUALISING_SAMPLES = 32
# (MACs, least samples, most samples) for each measurement
_PROBING, _SEARCHING, _CHECKING = (10**11, 4, 32), (3 * 10**11, 8, 128), (10**12, 32, 1000)


def quantize(
    path: files.StrPath,
    inputs: Inputs | files.StrPath,
    *,
    per_channel: bool = True,
    rounding: Rounding = "balanced",
    ranges: Ranges = "least-error",
    asymmetric: bool | None = None,
    integer_only: bool = False,
) -> onnx.ModelProto:
    """The float ONNX model at `path` in INT8. `record_of` tells what it lost, and what is not integer.

    Args:
        path: The float model's file.
        inputs: Typical samples, as arrays or a `.npy` or `.npz` file. They set the ranges.
        per_channel: Whether each filter has a scale of its own.
        rounding: "balanced" rounds weights so that their errors cancel; "nearest" rounds each by itself.
        ranges: "least-error" clips rare values where that lowers the squared error; "extremes" clips none.
        asymmetric: Whether activations have zero points. With None they have only if the model needs them.
        integer_only: Keep fixed scales throughout, and fail if any operator would be left to the host.

    Raises:
        BadInput: The model or the samples cannot be used.
        CheckFailed: The model collapses in INT8, or cannot be wholly integer as demanded.
    """
    for what, given, known in (("rounding", rounding, Rounding), ("kind of ranges", ranges, Ranges)):
        if given not in get_args(known):
            raise unknown(what, given, get_args(known))
    symmetries = (True, False) if asymmetric is None else (not asymmetric,)
    schemes = [Scheme(per_channel, rounding, symmetric) for symmetric in symmetries]
    with blame_input(f"cannot quantize {path}"):
        graph = _float_graph(Path(path))
        samples = Network(graph.model, str(path)).samples(read_inputs(inputs))
        if per_channel and not integer_only and _needs_host(graph):
            some = (samples[index] for index in spread(len(samples), _EQUALISING_SAMPLES))
            graph = OnnxGraph(equalised(graph, float_layers(graph), some))
        survey = Survey(graph, str(path), samples, integer_only)
        if integer_only and survey.obstacles:
            raise CheckFailed(f"{path} cannot be wholly integer: {survey.obstacles[0].reason}")
        quick = survey.reference(*_SEARCHING)
        parts, error = _best_parts(survey, quick, schemes, ranges)
        aim = GOOD if survey.needs_host else BEARABLE
        searching = error > aim and not integer_only
        errors = fallback.layer_errors(graph, parts, survey.feeds(*_PROBING), dynamic=searching)
        changes = _search(survey, quick, parts, errors) if searching else []
        recipe = fallback.changed(survey.recipe, changes)
        model, reference = parts.model(recipe), survey.reference(*_CHECKING)
        losses = reference.losses(model)

    added = {layer.name: errors.get((layer, recipe.form(layer)), 0.0) for layer in parts.layers}
    worst = sorted(added.items(), key=lambda item: -item[1])[:_WORST_LAYERS]
    if cause := next(filter(None, (loss.collapse for loss in losses)), None):
        way = "as integers alone" if integer_only else "in INT8"
        raise CheckFailed(f"{path} collapses {way}: {cause}. {_likely_cause(survey, parts, recipe, worst[0])}")
    if integer_only and (host := Network(model, str(path)).host):
        raise CheckFailed(f"{path} cannot be wholly integer: {host[0].operator} {host[0].name!r} needs the host")
    record = {
        "per_channel": per_channel,
        "rounding": rounding,
        "ranges": ranges,
        "asymmetric": not parts.symmetric,
        "against_float": {
            "samples": len(reference),
            "outputs": [loss.as_dict() for loss in losses],
            "worst_layers": [{"name": name, "error_percent": round(100 * error, 3)} for name, error in worst],
        },
        "not_fixed": [_described(change) for change in (*survey.obstacles, *changes)],
    }
    notes = {"quantization": record, "input_ranges": survey.input_ranges, "faintest_inputs": survey.faintest_inputs}
    _note(model, **{key: json.dumps(value) for key, value in notes.items()})
    return model


def record_of(model: onnx.ModelProto) -> dict[str, Any]:
    """The scheme, the loss and the exceptions of a model that `quantize` made, as its `--json` has them."""
    record: dict[str, Any] = json.loads({entry.key: entry.value for entry in model.metadata_props}["quantization"])
    return record


def save_model(model: onnx.ModelProto, path: files.StrPath) -> None:
    _note(model, origin=blank_seal("model"))
    write_file(path, model.SerializeToString(), "model")


def _note(model: onnx.ModelProto, **notes: str) -> None:
    onnx.helper.set_model_props(model, {entry.key: entry.value for entry in model.metadata_props} | notes)


def _float_graph(path: Path) -> OnnxGraph:
    model = read_model(path)
    if any("Quantize" in node.op_type or node.op_type.startswith("QLinear") for node in model.graph.node):
        raise BadInput(f"{path} is quantized already")
    graph = OnnxGraph(prepare(model))
    if (rewritten := batch_norms_as_layers(graph)) and not _needs_host(other := OnnxGraph(rewritten)):
        return other  # worth the extra layers only if nothing is then left to the host
    return graph


def _needs_host(graph: OnnxGraph) -> bool:
    return needs_host(find_regions(graph, float_layers(graph)))


def _best_parts(survey: Survey, quick: Reference, schemes: Sequence[Scheme], method: Ranges) -> tuple[Parts, float]:
    """The parts, and the error with fixed scales throughout. Zero points cost the engine work, so they must pay."""
    graph, regions, tried = survey.graph, survey.recipe.regions, list[tuple[Parts, float]]()
    for scheme in schemes:
        ranges = choose_ranges(graph, survey.histograms, regions, survey.activations, method, scheme.symmetric)
        parts = Parts(graph, survey.layers, ranges, survey.constants, scheme)
        losses = quick.losses(parts.model(survey.recipe))
        tried.append((parts, error := worst_error(losses)))
        log.info(f"Fixed {'' if scheme.symmetric else 'a'}symmetric scales: an error of {100 * error:.1f} %")
        if error <= GOOD and all(loss.same_decisions is None or loss.same_decisions >= _SAME for loss in losses):
            break
    return tried[-1] if tried[-1][1] < NOTABLE * tried[0][1] else tried[0]


def _search(survey: Survey, quick: Reference, parts: Parts, errors: LayerErrors) -> list[Change]:
    def error_of(changes: Sequence[Change]) -> float:
        error = worst_error(quick.losses(parts.model(fallback.changed(survey.recipe, changes))))
        log.info(f"With {len(changes)} of {len(ranked)} changes to dynamic or float: an error of {100 * error:.1f} %")
        return error

    regions = {region: survey.worst_tensor(region, parts) for region in survey.regions}
    ranked = fallback.ranked_changes(regions, errors)
    return fallback.fewest_changes(ranked, survey.macs, error_of)


def _likely_cause(survey: Survey, parts: Parts, recipe: Recipe, layer: tuple[str, float]) -> str:
    error, name = max((survey.worst_tensor(region, parts) for region in recipe.regions), default=(0.0, ""))
    if error > layer[1]:
        return f"The most harm is done by rounding {name!r}: {100 * error:.0f} %"
    return f"The layer that adds the most is {layer[0]!r}: {100 * layer[1]:.1f} %"


def _described(change: Change) -> dict[str, Any]:
    nodes = change.part.nodes if isinstance(change.part, Region) else (change.part.node,)
    kind = "operators" if isinstance(change.part, Region) else "layer"
    listed = sorted({node.op_type for node in nodes})
    return {"name": change.part.name, "kind": kind, "operators": listed, "form": change.form, "reason": change.reason}
