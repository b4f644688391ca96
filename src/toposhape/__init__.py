"""Work out what each polygon of a large-scale map is, from geometry alone.

Names are imported on first use, so that ``import toposhape`` and ``toposhape --help`` are instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING

# Each public name and its module. None may be the name of a subpackage, which would replace it once imported.
_HOMES = {
    "BayesFusionClassifier": "models.classical.estimators",
    "InputError": "errors",
    "ModelError": "errors",
    "NearestMeanClassifier": "models.classical.estimators",
    "OutputError": "errors",
    "ShapeDescriptors": "descriptors.transformer",
    "ToposhapeError": "errors",
    "plot": "reports.plot",
    "report": "reports.map_page",
    "use_threads": "threads",
}

if TYPE_CHECKING:
    from toposhape.descriptors.transformer import ShapeDescriptors as ShapeDescriptors
    from toposhape.errors import InputError as InputError
    from toposhape.errors import ModelError as ModelError
    from toposhape.errors import OutputError as OutputError
    from toposhape.errors import ToposhapeError as ToposhapeError
    from toposhape.models.classical.estimators import BayesFusionClassifier as BayesFusionClassifier
    from toposhape.models.classical.estimators import NearestMeanClassifier as NearestMeanClassifier
    from toposhape.reports.map_page import report as report
    from toposhape.reports.plot import plot as plot
    from toposhape.threads import use_threads as use_threads
else:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
