"""TOML files that users type: design configs, and the reading that all such files share."""

from __future__ import annotations

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dexgen.design import Design
from dexgen.errors import BadInput
from dexgen.support.files import MARK, StrPath, check_format, read_text

CONFIG_FORMAT = 1


def read_toml(path: StrPath, newest_format: int) -> dict[str, Any]:
    """The file's top-level table with keys in lower case. Its optional `format` is checked and removed."""
    try:
        typed = tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not valid TOML: {error}") from error
    if not typed:
        raise BadInput(f"{path} is empty: it sets nothing")
    table = lower_keys(typed, str(path))
    check_format(Path(path), table.pop("format", 1), newest_format)
    return table


def lower_keys(typed: Mapping[str, Any], where: str) -> dict[str, Any]:
    """`typed` with its keys as we spell them. `Buffer-KiB`, after the flag, is `buffer_kib`."""
    table: dict[str, Any] = {}
    for key, value in typed.items():
        name = key.strip().lower().replace("-", "_")
        if name in table:
            raise BadInput(f"{where} sets {name!r} twice")
        table[name] = value
    return table


def load_design(config: StrPath | None = None, implied: Mapping[str, object] = {}, **overrides: object) -> Design:
    """The design in the file `config`, if any, with those `overrides` that are not None laid over it.

    `implied` holds for the options that neither gives.
    """
    values = {**implied, **({} if config is None else read_toml(config, CONFIG_FORMAT))}
    given = {name: value for name, value in overrides.items() if value is not None}
    try:
        return Design(**{**values, **given})
    except BadInput as error:
        if config is None or given:
            raise
        raise BadInput(f"{config}: {error}") from error


def config_text(design: Design) -> str:
    """A config file that `load_design` reads back as `design`."""
    lines = [f"{name} = {json.dumps(value)}" for name, value in design.as_dict().items()]
    return "\n".join([f"# {MARK}", f"format = {CONFIG_FORMAT}", *lines, ""])
