import os

import pytest


@pytest.fixture(scope="session")
def service():
    """Looks up a variable that .ci/services.sh exports."""

    def look_up(name):
        if name not in os.environ:
            pytest.skip(f"{name} is not set; `. .ci/services.sh` sets it")
        return os.environ[name]

    return look_up
