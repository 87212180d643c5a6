import copy
import os
import shutil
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


@pytest.fixture(scope="session")
def finished_once(tmp_path_factory, tiny):
    import numpy as np

    from support.studies import planted, sentences, snakemake, study_of

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("finished"))
        shutil.copytree(tiny("gpt2"), "tiny model")
        rng = np.random.default_rng(0)
        features = rng.standard_normal((40, 3))
        models = {"own": features, "tiny": "tiny model"}
        study = study_of(sentences(40), planted(rng, features), models, baselines=False)
        study["datasets"]["d"]["subjects"] = ["a", "b"]
        snakemake(study, "tables")
    return folder, study


@pytest.fixture
def finished(finished_once, here):
    """A small study that Snakemake has run to its tables, in the working folder."""
    shutil.copytree(finished_once[0], here, dirs_exist_ok=True)
    return copy.deepcopy(finished_once[1])
