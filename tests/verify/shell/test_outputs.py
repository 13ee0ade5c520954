import numpy as np
import pytest

from dexgen.design import Design
from dexgen.flows.backends import open_backend
from dexgen.verify.engines import model_of
from dexgen.verify.job import Job

DESIGNS = [
    Design("dex", groups=2, lanes=4, outputs=3),
    Design("stream", groups=2, lanes=4, tile=3, outputs=2),
    Design("parallel", groups=2, lanes=4, banks=2, tile=3, outputs=2),
]


def test_every_mask_is_exact_to_the_clock():
    design = DESIGNS[0]
    rtl, rng = open_backend("rtl", design), np.random.default_rng(0)
    jobs = [job for suite, job in rtl.model.stimulus(rng) if suite in ("masks", "zeros")]
    assert len(jobs) == 12 + design.outputs
    for job in jobs:
        assert rtl.run(job) == rtl.model.run(job)


@pytest.mark.parametrize("design", DESIGNS, ids=str)
@pytest.mark.parametrize("filters", [1, 7, 12])
def test_cost_is_what_a_job_with_no_exit_takes(design, filters):
    model = model_of(design)
    job = Job(np.full((20, 7), 255, np.uint8), np.ones((filters, 7), np.int8), np.zeros(filters, int))
    assert model.cost(20, filters, 7, False).clocks == model.run(job).clocks


def test_each_output_exits_on_its_own_and_the_slowest_sets_the_pace():
    x = np.full((50, 8), 200, np.uint8)
    negative, positive = np.full(8, -100, np.int8), np.full(8, 100, np.int8)
    model = model_of(DESIGNS[0])
    fast, mixed, slow = (
        model.run(Job(x, np.stack(w), np.zeros(3, int), "relu"))
        for w in ([negative] * 3, [negative, positive, negative], [positive] * 3)
    )
    assert fast.clocks < mixed.clocks == slow.clocks
    assert (mixed.cycles[:, 0] == fast.cycles[:, 0]).all() and (mixed.cycles[:, 1] == slow.cycles[:, 1]).all()


def test_one_output_and_no_shell_is_the_engine_itself():
    assert Design("mma", outputs=1, shell="none") == Design("mma")
    shell = Design("stream", outputs=4, shell="axi", bus=256)
    assert Design(**shell.as_dict()) == shell and shell.bare == Design("stream", outputs=4)
    assert shell.core == Design("stream")
