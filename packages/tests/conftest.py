import shutil
import tempfile
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def folder():
    """Unlike pytest's own folders, any user can read it, and it is not kept: it grows large."""
    made = Path(tempfile.mkdtemp(prefix="verbs-conform-"))
    made.chmod(0o755)
    yield made
    shutil.rmtree(made)
