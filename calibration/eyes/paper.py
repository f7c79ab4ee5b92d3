"""The paper's sections 4.2 and 4.3: intensity and gradient orientation, reduced, then SVR."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dctn
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics.pairwise import cosine_similarity, rbf_kernel
from sklearn.svm import SVR

from calibration.eyes.alignment import STRIP
from calibration.eyes.faces import Case
from calibration.eyes.folds import Split, spread, tuning_splits
from models.boxes import Floats
from models.eyes.face import Array

DIMENSIONS = 90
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
        known, unknown = (
            feature(np.array([case.strip for case in cases], np.float32)) for cases in (train, test)
        )
        for name, reduced in _reductions(known, unknown, classes):
            predictions[f"{feature.__name__}-{name}"] = _regress(*reduced, labels, gammas, splits)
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


def _reductions(
    known: Floats, unknown: Floats, classes: NDArray[np.intp]
) -> Iterator[tuple[str, tuple[Floats, Floats]]]:
    """Overwrites `known`."""
    yield "dct", (lowest_frequencies(known), lowest_frequencies(unknown))
    count = min(BEFORE_MDA, len(known) - 1)
    pca = PCA(count, copy=False, svd_solver="randomized", iterated_power=2, random_state=0)
    known = pca.fit_transform(known.reshape(len(known), -1))
    unknown = pca.transform(unknown.reshape(len(unknown), -1))
    yield "pca", (known[:, :DIMENSIONS], unknown[:, :DIMENSIONS])
    known, unknown = (part[:, : max(len(classes) // 4, 1)] for part in (known, unknown))
    mda = LinearDiscriminantAnalysis().fit(known, classes)
    yield "mda", (mda.transform(known)[:, :DIMENSIONS], mda.transform(unknown)[:, :DIMENSIONS])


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
        kernels = _kernels(seen[fitted], seen[held], gamma)
        for axis, (column, cost) in product(range(2), enumerate(COSTS)):
            guess = _svr(*kernels, angles[fitted, axis], cost)
            errors[axis, row, column] += np.abs(guess - angles[held, axis]).sum()
    best = [divmod(int(grid.argmin()), len(COSTS)) for grid in errors]
    guesses = [
        _svr(*_kernels(seen, unseen, gammas[row]), angles[:, axis], COSTS[column])
        for axis, (row, column) in enumerate(best)
    ]
    return np.asarray(np.column_stack(guesses) * unit + middle)


def _kernels(seen: Array, unseen: Array, gamma: float | None) -> tuple[Array, Array]:
    """Through BLAS, which is several times faster than LIBSVM's own."""
    if gamma is None:
        return cosine_similarity(seen), cosine_similarity(unseen, seen)
    return rbf_kernel(seen, gamma=gamma), rbf_kernel(unseen, seen, gamma)


def _svr(among: Array, across: Array, angles: Array, cost: float) -> Array:
    svr = SVR(kernel="precomputed", C=cost, tol=0.01)
    return np.asarray(svr.fit(among, angles).predict(across))
