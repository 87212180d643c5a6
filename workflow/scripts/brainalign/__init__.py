"""How well do transformer language models predict human fMRI?"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from os import PathLike

    from brainalign.api.study import Study
    from brainalign.estimators import BandedRidgeCV, RidgeCV

__all__ = ["BandedRidgeCV", "RidgeCV", "load"]
__version__ = "0.2.0"


def load(folder: "str | PathLike[str]" = ".", partial: bool = False) -> "Study":
    """Open the results in a working folder, whichever release wrote them.

    With `partial`, open those that `snakemake partial` gathered.

    >>> study = brainalign.load("my-study")
    >>> study.scores.query("metric == 'r' and region == 'all'")
    >>> study.targets("main", "gpt2", subject="01")
    """
    # Imported here, since every job imports this package and few need pandas.
    from brainalign.api.study import Study

    return Study(folder, partial)


def __getattr__(name: str) -> Any:
    # The estimators need torch, which takes a second to import.
    if name not in __all__:
        raise AttributeError(f"module 'brainalign' has no attribute {name!r}")
    from brainalign import estimators

    return getattr(estimators, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
