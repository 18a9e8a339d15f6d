import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("installation")


@pytest.fixture(scope="module")
def folder():
    """A temporary folder that any user can read, unlike pytest's. It is large, so it is deleted."""
    made = Path(tempfile.mkdtemp(prefix="verbs-conform-"))
    made.chmod(0o755)
    yield made
    shutil.rmtree(made)
