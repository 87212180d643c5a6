"""Read and check a dataset's stimuli."""

from brainalign.data.formats import main_file, reader, source_checksums
from brainalign.data.stimuli import finish_stimuli
from brainalign.job import Job


def run(job: Job) -> None:
    stimuli = reader(job.settings["format"], of_stimuli=True).read_stimuli(job.settings)
    finish_stimuli(stimuli, main_file(job.settings))
    stimuli.checksums = source_checksums(job.settings)
    stimuli.quality["stimuli"] = len(stimuli.text)
    print(stimuli.quality)
    stimuli.save(job.output, job.fingerprint)
