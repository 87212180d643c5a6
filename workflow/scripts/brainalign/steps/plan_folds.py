"""Check an experiment's folds and confounds, and write down the fold of each stimulus."""

import numpy as np

from brainalign.analysis.assignment import SentenceFolds, VolumeFolds
from brainalign.analysis.confounds import item_confounds
from brainalign.data.dataset import Stimuli
from brainalign.job import Job
from brainalign.store import write_record


def run(job: Job) -> None:
    stimuli = Stimuli.load(job.inputs["stimuli"])
    item_confounds(stimuli, job.settings)
    folds: SentenceFolds | VolumeFolds
    if stimuli.kind == "sentences":
        folds = SentenceFolds(stimuli, job.settings)
        content: dict = {"fold_of_sentence": (folds.fold + 1).tolist()}
    else:
        folds = VolumeFolds(stimuli, job.settings)
        runs = {
            label: (folds.fold[folds.run == run] + 1).tolist()
            for run, label in enumerate(stimuli.runs)
        }
        content = {"first_volume": folds.first, "fold_of_volume": runs}
    summary = {"scheme": folds.scheme, "folds": len(np.unique(folds.fold))}
    write_record(job.output, job.fingerprint, summary | content)
