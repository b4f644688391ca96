"""Work out what each polygon of a large-scale map is, from geometry alone.

Names are imported on first use, so that ``import toposhape`` and ``toposhape --help`` are instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING

# Each public name and its module. None may be the name of a subpackage, which would replace it once imported.
_HOMES = {
    "BayesFusionClassifier": "models.classical.estimators",
    "Evaluation": "metrics.evaluation",
    "Guarantee": "jobs.accept",
    "InputError": "errors",
    "Model": "models",
    "ModelError": "errors",
    "NearestMeanClassifier": "models.classical.estimators",
    "OutputError": "errors",
    "Page": "reports.page",
    "Progress": "feedback",
    "ShapeDescriptors": "descriptors.transformer",
    "Study": "reports.study",
    "ToposhapeError": "errors",
    "Verdict": "jobs.check",
    "accept": "jobs.accept",
    "audit": "jobs.audit",
    "check": "jobs.check",
    "classify": "jobs.classify",
    "cluster": "jobs.cluster",
    "demo": "reports.demo",
    "describe": "jobs.describe",
    "evaluate": "jobs.evaluate",
    "gallery": "reports.gallery",
    "info": "jobs.info",
    "load": "models",
    "neighbour_graph": "jobs.graph",
    "on_progress": "feedback",
    "plot": "reports.plot",
    "polygonize": "jobs.polygonize",
    "qgis_plugin": "qgis.packaging",
    "report": "reports.map_page",
    "review": "reviewing.run",
    "sample": "jobs.sample",
    "study": "reports.study",
    "train": "jobs.train",
    "synthetic_town": "synthetic",
    "use_threads": "threads",
}

if TYPE_CHECKING:
    from toposhape.descriptors.transformer import ShapeDescriptors as ShapeDescriptors
    from toposhape.errors import InputError as InputError
    from toposhape.errors import ModelError as ModelError
    from toposhape.errors import OutputError as OutputError
    from toposhape.errors import ToposhapeError as ToposhapeError
    from toposhape.feedback import Progress as Progress
    from toposhape.feedback import on_progress as on_progress
    from toposhape.jobs.accept import Guarantee as Guarantee
    from toposhape.jobs.accept import accept as accept
    from toposhape.jobs.audit import audit as audit
    from toposhape.jobs.check import Verdict as Verdict
    from toposhape.jobs.check import check as check
    from toposhape.jobs.classify import classify as classify
    from toposhape.jobs.cluster import cluster as cluster
    from toposhape.jobs.describe import describe as describe
    from toposhape.jobs.evaluate import evaluate as evaluate
    from toposhape.jobs.graph import neighbour_graph as neighbour_graph
    from toposhape.jobs.info import info as info
    from toposhape.jobs.polygonize import polygonize as polygonize
    from toposhape.jobs.sample import sample as sample
    from toposhape.jobs.train import train as train
    from toposhape.metrics.evaluation import Evaluation as Evaluation
    from toposhape.models import Model as Model
    from toposhape.models import load as load
    from toposhape.models.classical.estimators import BayesFusionClassifier as BayesFusionClassifier
    from toposhape.models.classical.estimators import NearestMeanClassifier as NearestMeanClassifier
    from toposhape.qgis.packaging import qgis_plugin as qgis_plugin
    from toposhape.reports.demo import demo as demo
    from toposhape.reports.gallery import gallery as gallery
    from toposhape.reports.map_page import report as report
    from toposhape.reports.page import Page as Page
    from toposhape.reports.plot import plot as plot
    from toposhape.reports.study import Study as Study
    from toposhape.reports.study import study as study
    from toposhape.reviewing.run import review as review
    from toposhape.synthetic import synthetic_town as synthetic_town
    from toposhape.threads import use_threads as use_threads
else:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
