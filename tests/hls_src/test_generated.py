import json

import pytest

from dexgen.errors import BadInput
from dexgen.generated import open_generated


@pytest.mark.parametrize("change", [{"modules": {"dex_pe": {"a; log b": 2}}}, {"flatten": ["a; log b"]}])
def test_no_name_in_the_hierarchy_can_carry_a_command(small, change):
    path = small / "design.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(BadInput, match="'a; log b' is not a Verilog name"):
        open_generated(small)
