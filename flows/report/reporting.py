"""`report`: the page of a design's folder, or of a sweep's."""

from __future__ import annotations

import base64
import functools
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2

from dexgen import __version__
from dexgen.engines import engines
from dexgen.errors import BadInput
from dexgen.flows.report import charts, diagram, npu, units, views
from dexgen.flows.report.facts import SWEEP_FILE, gather, read_sweep
from dexgen.generated import DESIGN_FILE, PAGE, PAGE_KIND, open_generated
from dexgen.npu.shape import Memory
from dexgen.provenance import DEXGEN, changes, record
from dexgen.support.files import StrPath
from dexgen.support.folder import check_sealed, own_files, publish_sealed
from dexgen.support.outputs import claimed_inputs, claims, protect, write_file
from dexgen.support.seal import blank_seal


@claims("model", "inputs", "plan", output=PAGE_KIND)
def write_report(
    folder: StrPath,
    output: StrPath | None = None,
    *,
    model: StrPath | None = None,
    inputs: StrPath | None = None,
    plan: StrPath | None = None,
    sign: Iterable[str] = (),
    memory: Memory | None = None,
) -> dict[str, Any]:
    """Write one HTML page. It shows the results that are there, and runs no tool.

    Args:
        folder: A design's or a sweep's.
        output: The page. By default it goes into `folder`.
        model: An INT8 model, whose clocks and accuracy are first added to a design's results.
        inputs: A `.npy` or `.npz` file for that model.
        plan: A file of thresholds from `calibrate`.
        sign: The outputs that become 0/1 labels.
        memory: An NPU's external memory.

    Returns:
        The page's path under `report`. `stale` names the results that were left out, and `changed` says why.

    Raises:
        BadInput: The folder is not a design's or a sweep's, or the page may not be written.
    """
    root, sign = Path(folder), tuple(sign)
    page = root / PAGE if output is None else Path(output)
    if (model is None) != (inputs is None) or (model is None and (plan or sign or memory)):
        raise BadInput("a model and its input go together, and a plan, a sign or a memory needs both")
    if (root / DESIGN_FILE).exists():
        generated = open_generated(root, any_size=True)
        if output is None:
            check_page(root)
        if model is not None and inputs is not None:
            from dexgen.flows.network.network import load_network
            from dexgen.flows.network.tensor_files import read_inputs
            from dexgen.flows.report.workload import record_workload

            generated.check_section("network")
            workload = ", ".join(Path(name).name for name in (model, inputs, plan) if name)
            network, data = load_network(model, sign), read_inputs(inputs)
            used = record(root, model=model, input=inputs, plan=plan, weights=claimed_inputs())
            record_workload(generated, network, data, plan, 1, workload, used, memory)
        sweep, facts = None, gather(generated)
        changed = facts["changed"]
    elif not (root / SWEEP_FILE).exists():
        raise BadInput(f"{root} holds no {DESIGN_FILE} or {SWEEP_FILE}: make it with `dexgen run` or `dexgen sweep`")
    elif model is not None:
        raise BadInput(f"{root} is a sweep: name the model in its spec")
    else:
        protect([root / SWEEP_FILE, *root.glob("points/*.json"), *own_files(root)], in_folder=True)
        sweep = read_sweep(root)
        roles = [role for role in changes(sweep.get("made_from", []), root, {}) if role != DEXGEN]
        sweep, facts, changed = (
            (None, {}, {"sweep": roles}) if roles else (sweep, sweep.get("recommended_facts") or {}, {})
        )
    picture = root / "pnr" / "layout.png"
    layout = base64.b64encode(picture.read_bytes()).decode() if "pnr" in facts and picture.is_file() else None
    try:
        html = _templates().get_template("page.html").render(facts=facts, sweep=sweep, layout=layout, changed=changed)
    except (jinja2.UndefinedError, LookupError, TypeError, ValueError, ArithmeticError) as error:
        raise BadInput(f"a result in {root} is damaged ({error}): run its command again") from error
    if output is None:
        publish_sealed(root, PAGE, html.encode(errors="replace"), PAGE_KIND)
    else:
        write_file(output, html.encode(errors="replace"), PAGE_KIND)
    return {
        "report": str(page),
        "stale": list(changed),
        "changed": changed,
        "other_release": facts.get("other_release", []),
    }


def check_page(folder: StrPath) -> None:
    """Refuse now, before long work, a folder whose page could not be written."""
    check_sealed(folder, PAGE, PAGE_KIND)


@functools.cache
def _templates() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    templates.globals |= {"charts": charts, "diagram": diagram, "npu": npu, "units": units, "views": views}
    templates.globals |= {"engines": engines(), "seal": blank_seal(PAGE_KIND), "version": __version__}
    templates.filters |= {"quantity": units.quantity, "digits": units.digits, "shell": shlex.quote}
    templates.filters["commas"] = "{:,.0f}".format
    templates.filters["percent"] = lambda part, whole: f"{100 * part / (whole or 1):.1f} %"
    return templates
