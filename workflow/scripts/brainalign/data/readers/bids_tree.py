"""Finding images, events and sidecars in a BIDS dataset and its fMRIPrep derivatives."""

import glob
from dataclasses import dataclass
from pathlib import Path

from brainalign.errors import UserError, listing
from brainalign.study.file_patterns import fetched, natural_order
from brainalign.study.sources import SourceFile

_RUN_ENTITIES = ("ses", "task", "acq", "dir", "run")
_VOLUMES, _SURFACES = ("_desc-preproc_bold.nii", "_desc-preproc_bold.nii.gz"), (".func.gii",)
_GRAYORDINATES = ("_bold.dtseries.nii",)


@dataclass
class BidsTree:
    """The runs of some tasks, in one template's space.

    In the files that it finds, `run` is the task, and `repeat` is all that names the scan, such as
    ses-1_task-story_run-2.
    """

    root: Path
    derivatives: Path
    tasks: list[str]
    template: str | None

    def images_of(self, subject: str) -> list[SourceFile]:
        """Find one subject's images. Volumes are taken where there are any."""
        folder = self.derivatives / f"sub-{subject.removeprefix('sub-')}"
        every = sorted(
            map(Path, glob.glob(f"{glob.escape(str(folder))}/**/func/*", recursive=True))
        )
        space = f"_space-{self.template}_" if self.template else ""
        wanted = [
            path
            for path in every
            if _entities(path).get("task") in self.tasks and space in path.name.replace(".", "_")
        ]
        for endings in (_VOLUMES, _SURFACES, _GRAYORDINATES):
            if found := [path for path in wanted if path.name.endswith(endings)]:
                break
        else:
            raise UserError(
                f"no preprocessed image of task {listing(self.tasks)} {space.strip('_')} under "
                f"{folder}. Images there: {listing(p.name for p in every if 'bold' in p.name)}."
            )
        images = [_source(path, path, hemi=_entities(path).get("hemi")) for path in found]
        if len({(image.repeat, image.hemi) for image in images}) < len(images):
            raise UserError(
                f"subject {subject} has several images of one run: "
                f"{listing(path.name for path in found)}. Choose among them with `template`, "
                "such as MNI152NLin2009cAsym_res-2."
            )
        return sorted(
            images, key=lambda image: (natural_order(str(image.repeat)), image.hemi or "")
        )

    def events(self, image: SourceFile) -> SourceFile:
        """Find an image's most specific events file."""
        if not (found := self._inherited(Path(image.path), "events.tsv")):
            raise UserError(f"{self.root} holds no events.tsv for {Path(image.path).name}.")
        return _source(found[-1], Path(image.path))

    def sidecars(self, image: SourceFile) -> list[SourceFile]:
        """Find all sidecars of an image, with the most specific last."""
        path = Path(image.path)
        beside = path.parent.glob(glob.escape(path.name.split(".")[0]) + ".*json")
        return [_source(found, path) for found in [*self._inherited(path, "bold.json"), *beside]]

    def brain_masks(self, images: list[SourceFile]) -> list[SourceFile]:
        """Find the brain mask of each volume. It is an error if only some have one."""
        masks = {
            image.path: _beside(Path(image.path), "desc-brain_mask.nii*", ("space", "res"))
            for image in images
            if image.path.endswith(_VOLUMES)
        }
        if any(masks.values()) and not all(masks.values()):
            lacking = listing(path for path, mask in masks.items() if not mask)
            raise UserError(f"no desc-brain_mask beside {lacking}. Fetch it, or set `mask`.")
        return [SourceFile(path=mask.path) for mask in masks.values() if mask]

    def confounds(self, image: SourceFile, required: bool) -> SourceFile | None:
        """Find an image's table of confounds, under either of the names that fMRIPrep has used."""
        for name in ("timeseries", "regressors"):
            if table := _beside(Path(image.path), f"desc-confounds_{name}.tsv"):
                return table
        if required:
            raise UserError(
                f"no desc-confounds_timeseries.tsv or desc-confounds_regressors.tsv beside "
                f"{image.path}. Fetch it. Only data that are already cleaned can do without, with "
                "`nuisance: []`."
            )
        return None

    def _inherited(self, image: Path, suffix: str) -> list[Path]:
        """The files that apply to an image by BIDS's inheritance rule, the most specific last."""
        entities, folders = _entities(image), [self.root]
        for key in (key for key in ("sub", "ses") if key in entities):
            folders.append(folders[-1] / f"{key}-{entities[key]}")
        return [
            path
            for folder in [*folders, folders[-1] / "func"]
            for path in _applying(folder, suffix, entities)
        ]


def _applying(folder: Path, suffix: str, entities: dict[str, str]) -> list[Path]:
    """The files that have no entity beyond these, the most specific last."""
    paths = map(Path, glob.glob(f"{glob.escape(str(folder))}/*{suffix}"))
    found = (path for path in paths if _entities(path).items() <= entities.items())
    return sorted(found, key=lambda path: (len(path.name), path.name))


def _beside(image: Path, suffix: str, same: tuple[str, ...] = ()) -> SourceFile | None:
    """A file of the same scan. It may lack entities, such as `echo`, but none of `same`."""
    entities = _entities(image)
    for path in reversed(_applying(image.parent, suffix, entities)):
        if all(_entities(path).get(key) == entities.get(key) for key in (*same, "task", "run")):
            return _source(path, image)
    return None


def _source(path: Path, image: Path, hemi: str | None = None) -> SourceFile:
    entities = _entities(image)
    scan = "_".join(f"{key}-{entities[key]}" for key in _RUN_ENTITIES if key in entities)
    return SourceFile(path=fetched(str(path)), run=entities["task"], repeat=scan, hemi=hemi)


def _entities(path: Path) -> dict[str, str]:
    pairs = (part.split("-", 1) for part in path.name.split(".")[0].split("_") if "-" in part)
    return {
        key: str(int(value)) if key == "run" and value.isdigit() else value
        for key, value in pairs
        if key != "desc"
    }
