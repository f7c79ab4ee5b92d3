import shutil

import pytest
from helpers import write_video
from studies import dyad, make_study


@pytest.fixture(scope="session")
def first_study(tmp_path_factory):
    people = "[people]\nchild = [1, 3]\nparent = 2\n"
    return make_study(tmp_path_factory.mktemp("lab"), {"a": dyad, "b": dyad}, people=people)


@pytest.fixture
def study(tmp_path, first_study):
    """Two inputs, `a` and `b`, each a `dyad` whose people are named."""
    shutil.copytree(first_study.parent, tmp_path, dirs_exist_ok=True)
    return tmp_path / "study"


@pytest.fixture
def clip(tmp_path, scene):
    return write_video(tmp_path / "Zoë 1.mp4", [scene] * 10 + [0 * scene] * 2)
