import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from dexgen.flows.sweep.choice import csv_text, pareto_front, recommend

FIGURES = ["area", "latency", "accuracy"]
small = st.integers(0, 3)
status = st.sampled_from(["ok", "ok", "over limit", "timing missed", "failed"])
rows = st.lists(st.fixed_dictionaries({"area_um2": small, "latency_s": small, "accuracy": small, "status": status}))


@given(rows)
def test_the_front_is_the_working_points_that_none_beats(rows):
    working = {i: (r["area_um2"], r["latency_s"], -r["accuracy"]) for i, r in enumerate(rows) if r["status"][0] == "o"}

    def beats(a, b):
        return a != b and all(x <= y for x, y in zip(a, b, strict=True))

    expected = [i for i, own in working.items() if not any(beats(other, own) for other in working.values())]
    assert pareto_front(rows, FIGURES) == expected


@given(rows)
def test_the_recommended_point_is_the_best_within_the_limits_and_unbeaten_there(rows):
    within = [row for row in rows if row["status"] == "ok"]
    best = recommend(rows, ["accuracy", *FIGURES])
    assert (best is None) == (not within)
    if within:
        assert rows[best]["accuracy"] == max(row["accuracy"] for row in within)
        assert rows[best] in [within[index] for index in pareto_front(within, FIGURES)]


def test_text_stays_text_in_a_spreadsheet(markup):
    row = {"a": markup, "b": " \t@SUM(A1)\n-2", "c": -1.5, "d": None, "e": ("end", "sign"), "f": (), "g": True}
    header, cells = csv.reader(io.StringIO(csv_text([row], list(row))))
    assert header == list(row)
    assert cells == [f"'{markup}", "'@SUM(A1) -2", "-1.5", "", "end,sign", "none", "true"]
