"""Check an experiment's folds and confounds, and write down the fold of each stimulus."""

import numpy as np

from brainalign.analysis.assignment import SentenceFolds, VolumeFolds
from brainalign.analysis.confounds import added_confounds
from brainalign.data.dataset import Stimuli
from brainalign.job import Job
from brainalign.store import write_record


def run(job: Job) -> None:
    stimuli = Stimuli.load(job.inputs["stimuli"])
    folds: SentenceFolds | VolumeFolds
    if stimuli.kind == "sentences":
        folds = SentenceFolds(stimuli, job.settings)
        content: dict = {"fold_of_sentence": (folds.fold + 1).tolist()}
    else:
        folds = VolumeFolds(stimuli, job.settings)
        content = {
            "tr": stimuli.tr,
            "delays": folds.timeline.delays.tolist(),
            "first_volume": dict(zip(stimuli.runs, folds.first.tolist(), strict=True)),
            "fold_of_volume": {
                label: (folds.fold[folds.run == run] + 1).tolist()
                for run, label in enumerate(stimuli.runs)
            },
        }
    sizes = np.unique(folds.fold, return_counts=True)[1]
    added_confounds(stimuli, job.settings, len(content.get("delays", [0])), sizes.min())
    write_record(
        job.output, job.fingerprint, {"scheme": folds.scheme, "folds": len(sizes)} | content
    )
