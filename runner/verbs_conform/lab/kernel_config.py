"""Compares a kernel's configuration with the lab's fragment."""

from __future__ import annotations

import re
from pathlib import Path

FRAGMENT = Path(__file__).with_name("configs") / "lab.config"

_OPTIONAL = "\n# Optional from here on.\n"
# Linux 6.14 dropped it, and before that siw cannot be chosen without it.
_ONLY_A_MEANS = "CONFIG_LIBCRC32C"


def enabled_options(config: str) -> set[str]:
    return set(re.findall(r"^(CONFIG_\w+)=[ym]\s*$", config, re.MULTILINE))


def unmet_requirements(config: str) -> list[str]:
    """The lines of the fragment that this configuration goes against, and the lab needs."""
    enabled = enabled_options(config)
    unmet = []
    for line in FRAGMENT.read_text().partition(_OPTIONAL)[0].splitlines():
        setting = re.match(r"(# )?(CONFIG_\w+)", line)
        if setting and (setting[2] in enabled) == bool(setting[1]):
            unmet.append(line)
    return unmet


def missing_extras(config: str) -> list[str]:
    """The options that are off, and that the lab can do without."""
    extras = enabled_options(FRAGMENT.read_text().partition(_OPTIONAL)[2])
    return sorted(extras - enabled_options(config) - {_ONLY_A_MEANS})


def missing_for_a_cable(config: str) -> tuple[str, ...]:
    return tuple(sorted({"CONFIG_VIRTIO_NET", "CONFIG_BRIDGE"} - enabled_options(config)))
