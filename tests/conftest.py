import os
from pathlib import Path

import pytest


def require(present, reason):
    """Skip where a part is missing, except in CI, which must have every part."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    require((folder / "data").is_dir(), "needs the research data in ../shared")
    return folder
