import pytest

from dexgen.design import Design
from dexgen.errors import BadInput
from dexgen.flows.sweep.reading import read_spec


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "spec.toml").write_bytes(text.encode())
        return read_spec(tmp_path / "spec.toml")

    return read


def test_lists_are_crossed_and_repeats_dropped(read):
    spec = read("groups = [2, 4, 2]\nlanes = [8, 16]\nperiod = [1.5, 2]\n")
    found = [(point.design.groups, point.design.lanes, point.period_ns) for point in spec.points]
    assert found == [(g, n, p) for g in (2, 4) for n in (8, 16) for p in (1.5, 2)]
    assert (spec.objective, spec.limits) == ("throughput", {})


def test_a_spec_as_people_type_it_is_the_same_spec(read):
    clean = read('groups = [2, 4]\npolicies = ["none", "end,sign"]\nperiod = [1.5, 2]\n[limits]\narea_um2 = 70000\n')
    typed = '\ufeffEngine = "DEX"\r\nGROUPS = "2, 4"\r\nPolicies = [[], ["Sign", "END"]]\r\nperiod_ns = "1.5,2"\r\n'
    assert read(typed + "[Limits]\r\nArea_mm2 = 0.07\r\n") == clean
    keys = {"groups": range(2, 5, 2), "policies": ("none", "end,sign"), "period": [1.5, 2]}
    assert read_spec(keys).points == clean.points


def test_a_file_whose_name_starts_with_a_tilde_is_not_a_home_folder(read, tmp_path):
    assert read("groups = 2").path("~copy.onnx") == tmp_path / "~copy.onnx"


def test_a_vast_range_is_not_listed():
    with pytest.raises(BadInput, match="over the limit of 4,096"):
        read_spec({"engine": "isc", "source_seed": range(10**12)})


def test_an_option_goes_to_the_engines_that_have_it(read):
    spec = read('engine = ["dex", "mma"]\ngroups = 2\nlanes = 4\nblocks = [1, 2]\n[mma]\nlanes = 8\n')
    mma = [Design("mma", groups=2, lanes=8, blocks=blocks) for blocks in (1, 2)]
    assert [point.design for point in spec.points] == [Design(groups=2, lanes=4), *mma]
    assert [point.design.engine for point in read("[mma]\n[stream]\n").points] == ["mma", "stream"]
    shells = read('engine = "stream"\nshell = ["none", "axi"]\nbus = [64, 128]\n').points
    assert [point.design.as_dict().get("bus") for point in shells] == [None, "64", "128"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("grops = 2", "unknown key 'grops': did you mean 'groups'"),
        ("groups = [2, 999]", "groups must be a whole number from 1 to 128, not 999"),
        ("groups = []", "groups is empty"),
        ("# nothing", "is empty"),
        ("format = 1", "the spec is empty"),
        ('lanes = "1,024"', "could be one number or two"),
        ('period = "1,5"', "could be one number or two"),
        ("period = [2, nan]", "period must be a number"),
        ("period = 0", "period must be from"),
        ("period = 2\nperiod_ns = 3", "period is set twice"),
        ('policies = ["end", "sign"]', r'could be one design or 2: write "end,sign" for one, or \[\["end"\], \["sign'),
        ('engine = ["dex", "parallel"]\npolicies = "end"', r"for parallel, .*table \[parallel\]"),
        ("blocks = 2", "blocks is not an option of dex"),
        ("bus = 64", "bus is a setting of the shell"),
        ('engine = "dex"\n[mma]', "`engine` does not name mma"),
        ("max_area = 5", r"write it as area_um2 or area_mm2 in a table \[limits\]"),
        ("[limits]\narea = 5", "needs its unit: area_um2 or area_mm2"),
        ("[limits]\narea_um2 = -5", "must be a number of at least 0"),
        ("[limits]\narea_um2 = 5\narea_mm2 = 1", "area is limited twice"),
        ("[limits]\narea_um2 = 5\ngroups = 2", r"move it above the heading \[limits\]"),
        ("[limits]\nlatency_ms = 5", "latency is measured on a network"),
        ('objective = "enrgy"', "did you mean 'energy'"),
        ('model = "m.onnx"\ngroups = 2', "a model needs `inputs`"),
        ('plan = "p.json"', "`plan` needs a `model`"),
        ('model = "a"\ninputs = "x"\nshell = "axi"', "the AXI shell's energy cannot be measured"),
        ('model = ["a", "b"]\ninputs = "x"', "`inputs` belongs to one model"),
        ("groups = 2\nconfirm = 2", "`confirm` is for a sweep of NPUs"),
        (f"groups = {list(range(1, 129))}\nlanes = {list(range(2, 257))}", "32,640 points, over the limit of 4,096"),
        ("format = 2", "upgrade dexgen"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_spec_is_refused_with_its_cause(read, text, message):
    with pytest.raises(BadInput, match=message):
        read(text)
