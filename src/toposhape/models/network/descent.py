"""Gradient descent on patches of a map."""

from dataclasses import dataclass

import numpy as np

from toposhape.arrays import Bools, Floats, Ints
from toposhape.feedback import progress
from toposhape.models.network.atlas import Atlas, cut_patch
from toposhape.models.network.inputs import Graph
from toposhape.models.network.layers import Pass, Weights, rounds_of, softmax
from toposhape.models.network.noise import Noise
from toposhape.models.network.optimiser import Optimiser
from toposhape.threads import single_threaded_blas, thread_pool

_PATCHES = 2  # in a step; fixed, so that the result does not depend on the number of threads
_RUNS, _RUN_LENGTH = 2, 384  # a patch is so many runs of so many rows
ROWS_PER_STEP = _PATCHES * _RUNS * _RUN_LENGTH

_RARITY = 0.15  # a class weighs its share to the minus this power
_WARM_UP = 20  # steps
_VISITS_PER_DISTORTION = 6  # to each polygon
_FEWEST_STEPS_PER_DISTORTION = 10
_UNDISTORTED = 0.2  # share of patches
_WITH_CODES = 0.5  # share of patches in which some of the neighbours' codes are shown
_MISCODED = 0.03  # share of the codes shown


@dataclass(frozen=True)
class Lesson:
    """What to teach, for each row of an atlas."""

    targets: Floats  # class probabilities
    importance: Floats  # 0 where there is nothing to learn
    codes: Ints  # those that may be shown to the neighbours, or -1
    slips: Floats  # for each class, the chance of its being given by mistake

    @staticmethod
    def of(codes: Ints, class_count: int, mistrust: float = 0) -> "Lesson":
        """Teach the given codes, and nothing about the other rows. `mistrust` is about the share that are wrong."""
        coded = np.flatnonzero(codes >= 0)
        targets = np.zeros((len(codes), class_count), np.float32)
        targets[coded, codes[coded]] = 1
        shares = np.bincount(codes[coded], minlength=class_count) / max(len(coded), 1)
        rarity = shares[codes[coded]] ** -_RARITY
        importance = np.zeros(len(codes), np.float32)
        importance[coded] = rarity * len(rarity) / rarity.sum()
        return Lesson(targets, importance, codes, (mistrust * np.sqrt(shares / class_count)).astype(np.float32))


def descend(
    weights: Weights,
    atlas: Atlas,
    lesson: Lesson,
    *,
    steps: int,
    rate: float,
    random: np.random.Generator,
    doing: str = "Training",
) -> None:
    """Improve the weights in place, at a rate that falls evenly to zero."""
    optimiser, names = Optimiser(weights), list(weights)
    whole = atlas.graph, np.ones(atlas.rows, bool)
    steps_per_distortion = max(_VISITS_PER_DISTORTION * atlas.rows // ROWS_PER_STEP, _FEWEST_STEPS_PER_DISTORTION)
    taught = np.flatnonzero(lesson.importance)
    if not len(taught):  # one fold of a tiny map may hold all its codes
        return
    with single_threaded_blas(), thread_pool() as pool:
        for step in progress(range(steps), doing):
            if step % steps_per_distortion == 0:
                distortion = atlas.distorted(random)
            versions = [whole if random.random() < _UNDISTORTED else distortion for _ in range(_PATCHES)]
            pending = [
                pool.submit(_gradients, weights, graph, present, lesson, taught, stream)
                for (graph, present), stream in zip(versions, random.spawn(_PATCHES), strict=True)
            ]
            gradients = [result.result() for result in pending]
            now = rate * min((step + 1) / _WARM_UP, 1 - step / steps)
            for name in names:
                if name in gradients[0]:
                    optimiser.step(name, np.sum([patch[name] for patch in gradients], axis=0), now)
    if not all(np.isfinite(values).all() for values in weights.values()):
        raise FloatingPointError("Training gave weights that are not numbers. Please report this, with the map.")


def _gradients(
    weights: Weights, graph: Graph, present: Bools, lesson: Lesson, taught: Ints, random: np.random.Generator
) -> Weights:
    """The gradient of the cross-entropy over one random patch."""
    centres = random.choice(taught, _RUNS)
    core = np.unique((centres[:, None] + np.arange(_RUN_LENGTH) - _RUN_LENGTH // 2) % len(present))
    patch, rows = cut_patch(graph, core)
    noise = Noise(random)
    disturb = noise.blur_inputs if rounds_of(weights) else noise.soften_inputs
    disturb(patch.nodes)
    disturb(patch.links)
    network = Pass(weights, noise)
    scores, backward = network.scores(patch, _shown_codes(lesson.codes[rows], len(weights["codes"]), random))
    importance = lesson.importance[rows] * present[rows]
    importance[len(core) :] = 0  # the rim lacks some of its own neighbours
    probabilities, targets = softmax(scores), lesson.targets[rows]
    # A code that the network finds absurd is more likely a slip than a lesson, and counts for that much less.
    agreement, slips = (probabilities * targets).sum(axis=1), targets @ lesson.slips
    importance *= 1 - slips / (agreement + slips + 1e-12)
    backward((probabilities - targets) * (importance[:, None] / ROWS_PER_STEP))
    return network.gradients


def _shown_codes(codes: Ints, class_count: int, random: np.random.Generator) -> Ints:
    """None, some or all of the codes, a few of them wrong, so that one network serves every job."""
    share = min(random.uniform(0, 1.5), 1) if random.random() < _WITH_CODES else 0
    wrong = np.where(
        random.random(len(codes)) < 0.5, random.permutation(codes), random.integers(class_count, size=len(codes))
    )
    shown = np.where(random.random(len(codes)) < _MISCODED, wrong, codes)
    return np.where((random.random(len(codes)) < share) & (codes >= 0), shown, -1)
