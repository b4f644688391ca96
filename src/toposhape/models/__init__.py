"""Models that give each polygon a class, and the files that hold them.

network          the graph neural network, and its training
classical        the classifiers of Keyes and Winstanley
drift            noticing a map that is unlike the training data
audit            label noise: which codes are wrong
active_learning  which polygon a person should code next
"""

from toposhape.models.base import Model
from toposhape.models.methods import METHODS, ModelLike, chosen_model, fit, load

__all__ = ["METHODS", "Model", "ModelLike", "chosen_model", "fit", "load"]
