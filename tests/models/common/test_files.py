"""Photos and text, as cameras and editors save them."""

import numpy as np
import PIL.Image
import pytest
from helpers import FIXTURES
from hypothesis import given
from hypothesis import strategies as st

from models import GazelineError
from models.common.images import image_size, read_image, write_image
from models.common.text import text_of


@pytest.mark.parametrize("suffix", [".tif", ".jfif", ".avif", ".png"])
def test_a_turned_photo_is_read_upright_with_the_size_of_its_header(tmp_path, suffix):
    stored, exif = np.zeros((32, 64, 3), np.uint8), PIL.Image.Exif()
    stored[:, :32, 0], exif[0x0112] = 255, 6  # red on the left, which is shown at the top
    PIL.Image.fromarray(stored).save(path := tmp_path / f"a{suffix}", exif=exif)
    image = read_image(path)
    assert image_size(path) == image.shape[1::-1] == (32, 64)
    assert image[8, 16].tolist() == pytest.approx([0, 0, 255], abs=8)


def test_a_tiled_heic_is_read_whole(tmp_path):
    image = read_image(FIXTURES / "tiled.heic")
    assert image.shape == (128, 192, 3) and image[100, 150].tolist() == pytest.approx(
        [0, 0, 255], abs=8
    )
    (tmp_path / "cut.heic").write_bytes((FIXTURES / "tiled.heic").read_bytes()[:200])
    with pytest.raises(GazelineError, match="not a picture"):
        read_image(tmp_path / "cut.heic")


def test_a_picture_too_wide_for_its_format_is_refused(tmp_path):
    with pytest.raises(GazelineError, match="70000 x 1 is too large"):
        write_image(tmp_path / "a.jpg", np.zeros((1, 70000, 3), np.uint8))


@given(
    st.text("abcdeéèÉäöüÄÖÜßñøÅç°€ ", min_size=1, max_size=12),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(['[people]\n"Zo{}e" = 1\n', "trial;start;end\nZo{}e;0;1\n"]),
)
def test_names_are_read_as_typed_in_any_usual_encoding(tmp_path_factory, name, encoding, form):
    path = tmp_path_factory.getbasetemp() / "typed.txt"
    path.write_text(form.format(name), encoding, newline="\r\n")
    assert text_of(path) == form.format(name)
