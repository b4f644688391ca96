"""The classifiers of Keyes and Winstanley (2001). Only `estimators` needs scikit-learn, and it is not imported here."""

from toposhape.models.classical.model import ClassicalModel, fit

from_parts = ClassicalModel.from_parts

__all__ = ["ClassicalModel", "fit", "from_parts"]
