import os
from functools import cache
from pathlib import Path

# Tests run side by side, so each keeps to one thread.
for pool in ("OMP", "MKL", "OPENBLAS", "NUMBA"):
    os.environ.setdefault(f"{pool}_NUM_THREADS", "1")
# Where Slurm is installed but not running, Snakemake would wait 9 s for it on every call.
os.environ.setdefault("SLURM_CONF", os.devnull)

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a tiny random model of the named family."""
    from support.models import save_tiny

    root = tmp_path_factory.mktemp("models")
    return cache(lambda family: save_tiny(family, root / family))


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder whose path holds a space."""
    folder = tmp_path / "my study"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("BRAINALIGN_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("BRAINALIGN_TEST_DATA does not name the folder of real recordings")
    return Path(folder).resolve()
