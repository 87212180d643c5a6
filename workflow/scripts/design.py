"""Resample a narrative's word features to volumes, after any reduction by PCA."""

from pathlib import Path

from brainalign.encoding.folds import VolumeFolds, load_folds
from brainalign.features.feature_file import FeatureFile
from brainalign.features.volume_series import volume_series
from brainalign.store import Output, as_json, creating
from brainalign.study.step_settings import DesignSettings


def main(features: Path, folds: Path, settings: DesignSettings, output: Output) -> None:
    planned = load_folds(folds)
    assert isinstance(planned, VolumeFolds)
    with FeatureFile(features) as stored, creating(output) as file:
        file["meta"] = as_json(stored.info)
        if stored.volumes:
            stored.volumes.save(file)
        for name, series in volume_series(stored, planned.item_places(stored.volumes), settings):
            file[str(name)] = series
