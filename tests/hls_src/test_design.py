import numpy as np
import pytest

from dexgen.config import config_text, load_design
from dexgen.design import Design
from dexgen.engines import engines
from dexgen.errors import BadInput
from dexgen.npu.design import npu_of
from dexgen.npu.shape import Npu


def test_the_default_is_the_papers_processing_element():
    design = Design()
    assert (design.engine, design.groups, design.lanes) == ("dex", 64, 64)
    assert design.policies == ("end", "sign", "prune", "skip")


@pytest.mark.parametrize("typed", ["end,skip", " SKIP , End ", "skip end", ["skip", "end"], ("end,skip,",)])
def test_policies_as_people_type_them(typed):
    assert Design(policies=typed).policies == ("end", "skip")


@pytest.mark.parametrize("typed", [8, "8", " 8 ", 8.0, np.int64(8)])
def test_numbers_as_people_type_them(typed):
    assert Design(groups=typed) == Design(groups=8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": 0}, "groups must be a whole number from 1 to 128, not 0"),
        ({"groups": 129}, "groups must be a whole number from 1 to 128, not 129"),
        ({"groups": True}, "groups must be a whole number from 1 to 128, not True"),
        ({"lanes": 1}, "lanes must be a whole number from 2 to 256, not 1"),
        ({"lanes": "6.5"}, "lanes must be a whole number from 2 to 256, not '6.5'"),
        ({"engine": "dax"}, "unknown engine 'dax': did you mean 'dex'?"),
        ({"lane": 4}, "unknown design option 'lane': did you mean 'lanes'?"),
        ({"policies": "end,prun"}, "unknown name in policies 'prun': did you mean 'prune'?"),
        ({"policies": "none,end"}, "policies 'none,end' is ambiguous: 'all' and 'none' stand alone"),
    ],
)
def test_errors_name_the_parameter_the_rule_and_the_value(options, message):
    with pytest.raises(BadInput) as error:
        Design(**options)
    assert str(error.value) == message


@pytest.mark.parametrize(
    "text",
    [
        b'groups = 4\nlanes = 8\npolicies = ["end", "sign"]\n',
        b'\xef\xbb\xbfGROUPS = 4\r\nLanes = "8"\r\nPolicies = "END, Sign"\r\nengine = "DEX"',
        b'format = 1\n\n# mine\ngroups=4.0\nlanes=8\npolicies="sign,end"',
    ],
)
def test_configs_as_people_save_them(tmp_path, text):
    (tmp_path / "a.toml").write_bytes(text)
    assert load_design(tmp_path / "a.toml") == Design(groups=4, lanes=8, policies="end,sign")
    assert load_design(tmp_path / "a.toml", groups=2, lanes=None) == Design(groups=2, lanes=8, policies="end,sign")


def test_a_key_may_be_spelt_as_its_flag(tmp_path):
    (tmp_path / "a.toml").write_text('shell = "axi"\nBuffer-KiB = 8')
    assert load_design(tmp_path / "a.toml") == Design(shell="axi", buffer_kib=8)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"grups = 4", "did you mean 'groups'"),
        (b"self = 4", "unknown design option 'self'"),
        (b"groups = 4\nGroups = 5", "sets 'groups' twice"),
        (b"", "is empty"),
        (b"groups = " + b"[" * 2000, "not valid TOML"),
        (b"groups = ", "not valid TOML"),
        (b"format = 2", "has format 2.*upgrade dexgen"),
        ("groups = 4".encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_configs(tmp_path, text, cause):
    (tmp_path / "a.toml").write_bytes(text)
    with pytest.raises(BadInput, match=cause):
        load_design(tmp_path / "a.toml")


@pytest.mark.parametrize("engine", engines())
def test_a_written_config_reads_back(tmp_path, engine):
    (tmp_path / "a.toml").write_text(config_text(Design(engine)))
    assert load_design(tmp_path / "a.toml") == Design(engine)


def test_an_npu_has_its_own_engine_and_defaults(tmp_path):
    assert npu_of(Design(shell=" NPU ")) == Npu()
    assert npu_of(Design("parallel", shell="npu")) == Npu(lanes=8, planes=8, policies=("skip",))
    small = Design(shell="npu", groups=8, lanes=16, sram_kib=16)
    assert npu_of(small) == Npu(groups=8, lanes=16, requantizers=1, sram_kib=16, bus=64)
    assert (small.is_npu, small.has_shell, small.has_axi_shell, str(small)) == (
        True,
        True,
        False,
        "stream 8x16 NPU, 16 KiB",
    )
    (tmp_path / "a.toml").write_text(config_text(small))
    assert load_design(tmp_path / "a.toml") == small
    assert Design("parallel", shell="npu", groups=128).core == Design("parallel", groups=128, lanes=8, tile=22)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engine": "dex"}, "the engine of an NPU must be stream or parallel, not dex"),
        ({"groups": 48}, "groups must be a power of two from 8 to 128, not 48"),
        ({"engine": "parallel", "lanes": 64}, "lanes must be a whole number from 2 to 16, not 64"),
        ({"requantizers": 32}, "requantizers must be at most 16 in an NPU of 64 groups, not 32"),
        ({"groups": 8, "bus": 128}, "bus must be at most 64 in an NPU of 8 groups, not 128"),
        ({"outputs": 2}, "an NPU has no option 'outputs': only groups, lanes,"),
        ({"buffer_kib": 8}, "an NPU has no option 'buffer_kib'"),
        ({"shell": None, "sram_kib": 64}, "sram_kib is a setting of the NPU: it needs `--shell npu`"),
        (
            {"engine": "stream", "shell": "axi", "sram_kib": 64},
            "sram_kib is a setting of the shell: it needs `--shell npu`",
        ),
    ],
)
def test_what_an_npu_refuses(options, message):
    with pytest.raises(BadInput, match=message):
        Design(**{"shell": "npu", **options})
