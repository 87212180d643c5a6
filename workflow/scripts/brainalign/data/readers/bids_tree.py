"""Finding images, events and sidecars in a BIDS dataset and its fMRIPrep derivatives."""

import glob
import re
from dataclasses import dataclass
from pathlib import Path

from brainalign.errors import UserError, listing
from brainalign.study.file_patterns import natural_order
from brainalign.study.sources import SourceFile

_RUN_ENTITIES = ("ses", "task", "acq", "dir", "run")

# A preprocessed image by the label of its run, such as task-story_run-1.
Images = dict[str, Path]


@dataclass
class BidsTree:
    """The runs of some tasks, in one template's space."""

    root: Path
    derivatives: Path
    tasks: list[str]
    template: str | None

    def first_image_of_each_run(self) -> Images:
        """Find an image for each run that any subject has."""
        images: Images = {}
        for image in self._images("*"):
            images.setdefault(_run_label(image), image)
        return {label: images[label] for label in sorted(images, key=natural_order)}

    def images_of(self, subject: str) -> Images:
        """Find one subject's images."""
        found = self._images(glob.escape(subject.removeprefix("sub-")))
        images = {_run_label(image): image for image in found}
        if len(images) < len(found):
            raise UserError(
                f"subject {subject} has several images of one run: "
                f"{listing(image.name for image in found)}. Choose among them with `template`, "
                "such as MNI152NLin2009cAsym_res-2."
            )
        return images

    def events(self, images: Images) -> list[SourceFile]:
        """Find the most specific events file of each image."""
        files = []
        for run, image in images.items():
            if not (found := self._inherited(image, "events.tsv")):
                raise UserError(f"{self.root} holds no events.tsv for {image.name}.")
            files.append(SourceFile(path=str(found[-1]), run=run))
        return files

    def sidecars(self, images: Images) -> list[SourceFile]:
        """Find all sidecars of each image, with the most specific last."""
        files = []
        for run, image in images.items():
            beside = image.with_name(re.sub(r"\.nii(\.gz)?$", ".json", image.name))
            found = self._inherited(image, "bold.json") + [beside] * beside.exists()
            files += [SourceFile(path=str(path), run=run) for path in found]
        return files

    def brain_masks(self, images: Images) -> list[SourceFile]:
        """Find the brain masks that fMRIPrep wrote beside the images."""
        masks = (
            image.with_name(image.name.replace("desc-preproc_bold", "desc-brain_mask"))
            for image in images.values()
        )
        return [SourceFile(path=str(mask)) for mask in masks if mask.exists()]

    def confound_tables(self, images: Images) -> list[SourceFile]:
        """Find fMRIPrep's table of confounds for each image."""
        files = []
        for run, image in images.items():
            stem = re.split("_(?:space|res|desc)-", image.name)[0]
            if not (table := image.with_name(f"{stem}_desc-confounds_timeseries.tsv")).exists():
                raise UserError(f"no file {table}. To do without, set `nuisance: []`.")
            files.append(SourceFile(path=str(table), run=run))
        return files

    def _images(self, subject: str) -> list[Path]:
        every = sorted(self.derivatives.glob(f"sub-{subject}/**/func/*_desc-preproc_bold.nii*"))
        space = f"_space-{self.template}_" if self.template else ""
        found = [p for p in every if _entities(p).get("task") in self.tasks and space in p.name]
        if not found:
            raise UserError(
                f"no *_desc-preproc_bold.nii.gz of task {listing(self.tasks)} {space.strip('_')} "
                f"under {self.derivatives}/sub-{subject}. "
                f"Images there: {listing(path.name for path in every)}."
            )
        return found

    def _inherited(self, image: Path, suffix: str) -> list[Path]:
        """The files that apply to an image by BIDS's inheritance rule, the most specific last."""
        entities, folders = _entities(image), [self.root]
        for key in (key for key in ("sub", "ses") if key in entities):
            folders.append(folders[-1] / f"{key}-{entities[key]}")
        return [
            path
            for folder in [*folders, folders[-1] / "func"]
            for path in sorted(folder.glob(f"*{suffix}"), key=lambda path: len(path.name))
            if _entities(path).items() <= entities.items()
        ]


def _entities(path: Path) -> dict[str, str]:
    pairs = (part.split("-", 1) for part in path.name.split("_") if "-" in part)
    return {
        key: str(int(value)) if key == "run" and value.isdigit() else value for key, value in pairs
    }


def _run_label(image: Path) -> str:
    entities = _entities(image)
    return "_".join(f"{key}-{entities[key]}" for key in _RUN_ENTITIES if key in entities)
