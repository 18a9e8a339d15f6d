"""Shell scripts that stand in for a program, in tests and benchmarks."""

from pathlib import Path


def write_program(path: Path, script: str) -> str:
    """Returns the path, as a flag would give it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return str(path)
