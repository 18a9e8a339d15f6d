"""Writes any text as a TOML string."""

from verbs_conform_reports.text import storable

_ESCAPES = {
    **{code: f"\\u{code:04x}" for code in (*range(0x20), 0x7F)},
    ord('"'): '\\"',
    ord("\\"): "\\\\",
    ord("\n"): "\\n",
}


def quoted(text: str) -> str:
    # tomlkit.string() writes ESC as \e, which TOML 1.0 readers refuse.
    return '"' + storable(text).translate(_ESCAPES) + '"'
