import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from stories import NEED_A_SCREEN, STORIES
from virtual_study import NO_LANDMARKER, Study

from models.eyes.landmarker import VARIABLE

AT_ONCE = 3


@pytest.fixture(scope="session", autouse=True)
def studies(request, tmp_path_factory):
    """Starts the sessions that the chosen tests name. They mostly wait, so other tests go on."""
    marks = (item.get_closest_marker("parametrize") for item in request.session.items)
    chosen = {mark.args[1][0] for mark in marks if mark and mark.args[0] == "study"}
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        chosen -= NEED_A_SCREEN
    made = {story: Study(tmp_path_factory.mktemp("study")) for story in STORIES if story in chosen}
    with ThreadPoolExecutor(AT_ONCE) as pool:
        yield {story: (study, pool.submit(story, study)) for story, study in made.items()}


@pytest.fixture
def study(request, studies):
    if request.param not in studies:
        pytest.skip("needs Xvfb and xdotool")
    study, session = studies[request.param]
    session.result()
    return study


@pytest.fixture(autouse=True)
def no_download(monkeypatch):
    """Without the `landmarker` fixture, blinks are looked for with no landmarker."""
    if VARIABLE not in os.environ:
        monkeypatch.setenv(VARIABLE, NO_LANDMARKER)
