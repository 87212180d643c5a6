"""Read and check one subject's responses."""

from brainalign.data.dataset import Stimuli
from brainalign.data.formats import main_file, reader, source_checksums
from brainalign.data.recording import finish_recording
from brainalign.job import Job


def run(job: Job) -> None:
    stimuli = Stimuli.load(job.inputs["stimuli"])
    recording = reader(job.settings["format"], of_stimuli=False).read_recording(
        job.settings, stimuli
    )
    recording.subject = job.settings["subject"]
    finish_recording(recording, main_file(job.settings))
    recording.checksums = source_checksums(job.settings)
    print(recording.quality)
    recording.save(job.output, job.fingerprint)
