"""Reading, writing and resizing BGR pictures."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL import ExifTags, ImageOps

from models.common.errors import GazelineError

Image = NDArray[np.uint8]
WRITABLE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff"}
HEIF_SUFFIXES = {".heic", ".heif", ".avif"}  # OpenCV does not read these
PHOTO_SUFFIXES = {*WRITABLE_SUFFIXES, *HEIF_SUFFIXES, ".jfif"}


def checked_image(image: object) -> Image:
    """A user's picture as contiguous BGR bytes. Grey and BGRA are converted."""
    if not isinstance(image, np.ndarray):
        hint = " (cv2.imread gives None for a file that it cannot read)" if image is None else ""
        raise GazelineError(f"The image must be a NumPy array, not {type(image).__name__}{hint}.")
    channels = image.shape[2] if image.ndim == 3 else {2: 1}.get(image.ndim)
    if image.dtype != np.uint8 or channels not in (1, 3, 4) or not image.size:
        raise GazelineError(
            f"The image must be uint8 [height, width, 3] in BGR order, "
            f"not {image.dtype} {list(image.shape)}."
        )
    return np.ascontiguousarray(np.dstack([image] * 3) if channels == 1 else image[..., :3])


def read_image(path: Path) -> Image:
    # Through NumPy, because cv2.imread fails on Windows paths that are not ASCII.
    return decoded(np.fromfile(path, np.uint8), path)


def decoded(data: NDArray[np.uint8], path: Path) -> Image:
    """The picture in that file's bytes."""
    if path.suffix.lower() in HEIF_SUFFIXES:
        with _opened(BytesIO(data.tobytes()), path) as photo:
            rgb = np.asarray(ImageOps.exif_transpose(photo).convert("RGB"))
        return np.ascontiguousarray(rgb[..., ::-1])
    image = cv2.imdecode(data, cv2.IMREAD_COLOR) if data.size else None
    if image is None:
        raise GazelineError(f"{path} is not a picture that can be read.")
    return np.asarray(image, np.uint8)


@lru_cache(maxsize=1 << 18)
def image_size(path: Path) -> tuple[int, int]:
    """Width and height as `read_image` would give them, from the file's header alone."""
    with _opened(path, path) as header:
        is_turned = header.getexif().get(ExifTags.Base.Orientation, 1) > 4
        # Pillow gives a TIFF's size upright already.
        return (
            (header.height, header.width) if is_turned and header.format != "TIFF" else header.size
        )


@contextmanager
def _opened(file: Path | BytesIO, path: Path) -> Iterator[PIL.Image.Image]:
    if path.suffix.lower() in HEIF_SUFFIXES:
        from pi_heif import register_heif_opener

        register_heif_opener()
    try:
        with PIL.Image.open(file) as photo:
            yield photo
    except PIL.Image.DecompressionBombError as error:
        raise GazelineError(f"{path} is too large: the limit is 178 megapixels.") from error
    except (OSError, ValueError, EOFError, SyntaxError, RuntimeError) as error:
        if getattr(
            error, "errno", None
        ):  # the system's, which names the file; Pillow's own have none
            raise
        raise GazelineError(f"{path} is not a picture that can be read.") from error


def write_image(path: Path, image: Image) -> None:
    if path.suffix.lower() not in WRITABLE_SUFFIXES:
        raise GazelineError(f"Cannot write {path}: end its name in .jpg or .png.")
    is_encoded, data = cv2.imencode(path.suffix, image)
    if not is_encoded:
        size = f"{image.shape[1]} x {image.shape[0]}"
        raise GazelineError(f"A picture of {size} is too large to write as {path.suffix}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    data.tofile(path)


def photos_in(folder: Path) -> list[Path]:
    photos = sorted(path for path in folder.rglob("*") if path.suffix.lower() in PHOTO_SUFFIXES)
    if not photos:
        raise GazelineError(f"There are no photos in {folder}.")
    return photos


def resize(image: Image, width: int, height: int) -> Image:
    """Resize without aliasing. Exact halvings, then one linear step: far faster than INTER_AREA."""
    result: cv2.typing.MatLike = image
    while True:
        rows, columns = result.shape[:2]
        step = (
            columns // 2 if columns > 2 * width else width,
            rows // 2 if rows > 2 * height else height,
        )
        if step == (columns, rows):
            return np.asarray(result, np.uint8)
        result = cv2.resize(result, step, interpolation=cv2.INTER_LINEAR)


def warp(image: Image, matrix: NDArray[np.floating], width: int, height: int) -> Image:
    """Apply a 2 x 3 affine map without aliasing, grey outside the picture.

    The map is between pixel corners: (0, 0) is the top left corner of the top left pixel.
    """
    matrix = np.array(matrix, np.float64)
    scales = np.linalg.norm(matrix[:, :2], axis=0)
    if scales.min() < 0.5:
        corners = np.array([[0, 0], [width, 0], [0, height], [width, height]])
        seen = (corners - matrix[:, 2]) @ np.linalg.inv(matrix[:, :2]).T
        limit = np.array(image.shape[1::-1])
        low = np.floor(seen.min(0)).clip(0, limit - 1).astype(int)
        high = np.ceil(seen.max(0)).clip(low + 1, limit).astype(int)
        small = np.maximum(np.round((high - low) * np.minimum(scales * 1.5, 1)), 1).astype(int)
        image = resize(image[low[1] : high[1], low[0] : high[0]], small[0], small[1])
        matrix[:, 2] += matrix[:, :2] @ low
        matrix[:, :2] *= (high - low) / small
    matrix[:, 2] += matrix[:, :2].sum(1) / 2 - 0.5  # OpenCV counts from pixel centres
    warped = cv2.warpAffine(image, matrix, (width, height), borderValue=(114, 114, 114))
    return np.asarray(warped, np.uint8)
