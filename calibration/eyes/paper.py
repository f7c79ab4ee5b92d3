"""The paper's sections 4.2 and 4.3: intensity and gradient orientation, reduced, then SVR."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dctn
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics.pairwise import cosine_similarity, rbf_kernel
from sklearn.svm import SVR
from sklearn.utils import gen_batches

from calibration.eyes.alignment import STRIP
from calibration.eyes.faces import Case
from calibration.eyes.folds import Split, spread, tuning_splits
from models.common.boxes import Floats
from models.eyes.face import Array

Reduced = dict[str, Floats]  # by subspace

DIMENSIONS = 90
BATCH = 1000  # test pictures at a time, to bound memory
BEFORE_MDA = 180  # principal components; the scatter of raw pixels cannot be inverted
MOST_TUNED, MOST_CLUSTERS = 1200, 16
COSTS = (0.1, 1.0, 10.0)  # SVR's C, for angles scaled to unit variance
GAMMAS = (0.03, 0.12, 0.5)  # of the RBF kernel, for features scaled to unit total variance


def intensity(strips: Floats) -> Floats:
    """[n, 1, rows, columns], each of zero mean and unit variance, so that exposure drops out."""
    centred = strips - strips.mean((1, 2), keepdims=True)
    return np.asarray(centred / (centred.std((1, 2), keepdims=True) + 1e-3))[:, None]


def igo(strips: Floats) -> Floats:
    """[n, 2, rows, columns]: the cosine and the sine of each pixel's gradient orientation."""
    gradients = np.stack([np.gradient(strips, axis=axis) for axis in (2, 1)], axis=1)
    gradients /= np.hypot(gradients[:, :1], gradients[:, 1:]) + 1e-6
    return gradients


def lowest_frequencies(planes: Floats) -> Floats:
    """By cycles per pixel, shared equally between the planes."""
    rows, columns = np.indices(STRIP)
    order = np.argsort(np.hypot(rows / STRIP[0], columns / STRIP[1]), axis=None, kind="stable")
    spectra = dctn(planes, axes=(2, 3), norm="ortho").reshape(*planes.shape[:2], -1)
    return np.asarray(spectra[..., order[: DIMENSIONS // planes.shape[1]]].reshape(len(planes), -1))


def predict(train: Sequence[Case], test: Sequence[Case]) -> dict[str, Array]:
    """Each baseline's yaw and pitch for `test`, which has no part in any fit or choice."""
    labels = np.array([case.sample.label for case in train])
    tuned = spread(len(train), MOST_TUNED)
    splits = [(tuned[a], tuned[b]) for a, b in tuning_splits([train[index] for index in tuned])]
    classes, predictions = mda_classes(train), {}
    for feature, gammas in ((igo, [None]), (intensity, GAMMAS)):
        known, reduce = _reducer(_planes(feature, train), classes)
        parts = [reduce(_planes(feature, test[batch])) for batch in gen_batches(len(test), BATCH)]
        for name in known:
            unknown = np.vstack([part[name] for part in parts])
            predictions[f"{feature.__name__}-{name}"] = _regress(
                known[name], unknown, labels, gammas, splits
            )
    return predictions


def mda_classes(train: Sequence[Case]) -> NDArray[np.intp]:
    """Cross by pose. Where no crosses are named, clusters of the angles stand in for them."""
    labels, most = np.array([case.sample.label for case in train]), len(train) // 3
    crosses = [case.sample.target for case in train]
    if not (all(crosses) and 2 <= len(set(crosses)) <= most):
        count = min(MOST_CLUSTERS, most, len(np.unique(labels, axis=0)))
        crosses = KMeans(count, n_init=3, random_state=0).fit_predict(labels).tolist()
    names = [f"{cross} {case.sample.pose}" for cross, case in zip(crosses, train, strict=True)]
    return np.unique(names if len(set(names)) <= most else crosses, return_inverse=True)[1]


def _planes(feature: Callable[[Floats], Floats], cases: Sequence[Case]) -> Floats:
    return feature(np.array([case.strip for case in cases], np.float32))


def _reducer(
    planes: Floats, classes: NDArray[np.intp]
) -> tuple[Reduced, Callable[[Floats], Reduced]]:
    """The training planes reduced, which overwrites them, and what reduces others in that way."""

    def reduced(spectra: Floats, components: Floats) -> Reduced:
        discriminants = mda.transform(components[:, :width]) if mda else 0 * components
        spaces = {"dct": spectra, "pca": components, "mda": discriminants}
        return {name: features[:, :DIMENSIONS] for name, features in spaces.items()}

    spectra, count = lowest_frequencies(planes), min(BEFORE_MDA, len(planes) - 1)
    pca = PCA(count, copy=False, svd_solver="randomized", iterated_power=2, random_state=0)
    components = pca.fit_transform(planes.reshape(len(planes), -1))
    width, mda = len(classes) // 4, None
    if classes.any() and components.any():  # else there is nothing to tell apart
        mda = LinearDiscriminantAnalysis().fit(components[:, :width], classes)
    return reduced(spectra, components), lambda others: reduced(
        lowest_frequencies(others), pca.transform(others.reshape(len(others), -1))
    )


def _regress(
    known: Floats,
    unknown: Floats,
    labels: Array,
    gammas: Sequence[float | None],
    splits: list[Split],
) -> Array:
    """A gamma of None stands for the cosine kernel."""
    centre, scale = known.mean(0, np.float64), np.sqrt(known.var(0).sum()) + 1e-9
    seen, unseen = (known - centre) / scale, (unknown - centre) / scale
    middle, unit = labels.mean(0), labels.std(0) + 1e-9
    angles = (labels - middle) / unit
    errors = np.zeros((2, len(gammas), len(COSTS)))
    for (row, gamma), (fitted, held) in product(enumerate(gammas), splits):
        among, across = (_kernel(seen[rows], seen[fitted], gamma) for rows in (fitted, held))
        for axis, (column, cost) in product(range(2), enumerate(COSTS)):
            guess = _svr(cost).fit(among, angles[fitted, axis]).predict(across)
            errors[axis, row, column] += np.abs(guess - angles[held, axis]).sum()
    guesses = np.empty((len(unseen), 2))
    for axis, grid in enumerate(errors):
        row, column = divmod(int(grid.argmin()), len(COSTS))
        svr = _svr(COSTS[column]).fit(_kernel(seen, seen, gammas[row]), angles[:, axis])
        for batch in gen_batches(len(unseen), BATCH):
            guesses[batch, axis] = svr.predict(_kernel(unseen[batch], seen, gammas[row]))
    return np.asarray(guesses * unit + middle)


def _kernel(some: Array, seen: Array, gamma: float | None) -> Array:
    """Through BLAS, which is several times faster than LIBSVM's own."""
    return np.asarray(
        cosine_similarity(some, seen) if gamma is None else rbf_kernel(some, seen, gamma)
    )


def _svr(cost: float) -> SVR:
    return SVR(kernel="precomputed", C=cost, tol=0.01)
