"""A new metric or reader is one new file and one line of a table."""

import sys

import numpy as np
import pandas as pd
import pytest

from brainalign.data import readers
from brainalign.encoding import metrics
from brainalign.study.metrics import METRICS, Metric
from brainalign.study.readers import DATASET_FORMATS, FILE_TYPES
from support.studies import assert_same_scores, means, planted, run, sentences, study_of, table

SAME_SIGN = """
from dataclasses import replace
from brainalign.encoding.subject_fold import Scorer

class SameSign(Scorer):
    needs_predictions = True

    def measure(self, batch):
        agree = (batch.predictions * self.fold.targets.test.cpu() > 0).float().mean(dim=1)
        return {"same_sign": replace(batch.pearson, by_target=agree, by_block=None)}
"""
ARCHIVE_TYPE = """
import numpy as np
from brainalign.data.readers import responses
from brainalign.data.readers.matrices import Matrix

class ResponseReader(responses.ResponseReader):
    def read(self, path):
        return Matrix(np.load(path)["responses"])
"""
ARCHIVE_FORMAT = """
import numpy as np
from brainalign.data.recording import Recording, RecordingSource
from brainalign.data.stimuli import Sentences, StimulusSource
from brainalign.study.datasets import Dataset
from brainalign.study.sources import SourceFile

class Texts(StimulusSource):
    file: SourceFile

    def read(self):
        archive = np.load(self.file.path)
        return Sentences(archive["text"].tolist(), group=archive["group"].tolist())

class Responses(RecordingSource):
    file: SourceFile

    def read(self, stimuli):
        return Recording(np.load(self.file.path)["responses"])

class Archive(Dataset):
    archive: str

    def stimulus_source(self, subject):
        return Texts(file=SourceFile(path=self.archive))

    def recording_source(self, subject):
        return Responses(subject=subject, file=SourceFile(path=self.archive))
"""


@pytest.fixture
def add_file(here, monkeypatch):
    def add(package, text):
        (here / "added.py").write_text(text)
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(here)])

    yield add
    for package in (metrics, readers):
        sys.modules.pop(f"{package.__name__}.added", None)


@pytest.fixture
def study(here):
    rng = np.random.default_rng(0)
    features = rng.standard_normal((120, 2))
    return study_of(sentences(), planted(rng, features, "a", 200), {"m": features})


def test_a_new_metric(study, add_file, monkeypatch):
    add_file(metrics, SAME_SIGN)
    monkeypatch.setitem(METRICS, "same_sign", Metric("same_sign", "same sign", "added.SameSign"))
    study["experiments"]["e"]["metrics"] = ["r", "same_sign"]
    run(study, "write_report")
    found = means("model == 'm'", "metric")
    # For Gaussian values, the share of equal signs follows from r.
    assert found["same_sign"] == pytest.approx(0.5 + np.arcsin(found["r"]) / np.pi, abs=0.02)


@pytest.mark.parametrize("added", ["type of file", "format"])
def test_a_new_reader(study, add_file, monkeypatch, added):
    expected = (run(study), table())[1]
    stimuli = pd.read_csv("stimuli.tsv", sep="\t", dtype=str)
    np.savez("a.npz", responses=np.load("sub-a.npy"), **{k: list(v) for k, v in stimuli.items()})
    if added == "format":
        add_file(readers, ARCHIVE_FORMAT)
        monkeypatch.setitem(DATASET_FORMATS, "archive", "added.Archive")
        study["datasets"]["d"] = {
            "kind": "sentences",
            "format": "archive",
            "archive": "a.npz",
            "subjects": ["a"],
        }
    else:
        add_file(readers, ARCHIVE_TYPE)
        monkeypatch.setitem(FILE_TYPES, ".npz", "added")
        study["datasets"]["d"]["responses"] = "a.npz"
    run(study)
    assert_same_scores(table(), expected)
