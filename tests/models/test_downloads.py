"""Getting published models by name, from a server on this machine."""

import hashlib
import os
import re
from dataclasses import replace

import pytest
from helpers import command, http_files, read_request, tcp_server
from toy_models import gazelle, heads_of_widths, spots

from models import GazelineError, activity, catalogue
from models.catalogue import Backbone, find_model
from models.common.files import written
from models.downloads import Download
from models.inference.gaze import GazeModel, export_published


@pytest.fixture
def graph(tmp_path):
    return gazelle(tmp_path / "made.onnx").read_bytes()


def test_a_model_comes_on_first_use_and_then_needs_no_server(published, graph, monkeypatch):
    told = []
    monkeypatch.setattr(activity, "listeners", [told.append])
    files = published("gazelle-pico", graph)
    first = GazeModel("gazelle-pico", "cpu")
    files.clear()
    second = GazeModel("gazelle-pico", "cpu")
    assert second.session.model.name == "gazelle-pico"
    assert second.session.sha256 == first.session.sha256 == hashlib.sha256(graph).hexdigest()
    assert second(spots(), heads_of_widths([4])).in_frame == pytest.approx([0.04])
    assert told == ["Downloading gazelle-pico.onnx (MIT)", None]


@pytest.mark.parametrize(("served", "cause"), [(None, "404"), (b"other", "wrong SHA-256")])
def test_a_failure_gives_the_address_and_the_place(published, graph, tmp_path, served, cause):
    published("gazelle-atto", graph)["/gazelle-atto.onnx"] = served
    path = tmp_path / "store" / "gazelle-atto.onnx"
    with pytest.raises(GazelineError, match=f"http://127.*{cause}.*as {re.escape(str(path))}"):
        GazeModel("gazelle-atto", "cpu")
    assert not list(path.parent.iterdir())
    path.write_bytes(graph)
    assert GazeModel("gazelle-atto", "cpu").session.model.path == path
    path.write_bytes(graph[:-1])
    with pytest.raises(GazelineError, match="damaged"):
        GazeModel("gazelle-atto", "cpu")


def test_a_file_with_no_known_hash_must_still_arrive_whole(tmp_path, monkeypatch):
    monkeypatch.setenv("GAZELINE_MODELS", str(tmp_path))
    headers = {
        "/cut": "Content-Length: 8",
        "/login": "Content-Type: text/html",
        "/unsized": "Content-Type: application/octet-stream",
    }

    def handle(connection):
        header = headers[read_request(connection)[0].split()[1]]
        connection.wfile.write(f"HTTP/1.0 200 OK\r\n{header}\r\n\r\nweights".encode())

    with tcp_server(handle) as host:
        good = Download("a.onnx", f"http://{host}/unsized", None, 1, "MIT")
        for name, cause in (("cut", "broke off"), ("login", "web page")):
            with pytest.raises(GazelineError, match=cause):
                replace(good, url=f"http://{host}/{name}").fetch()
        assert not list(tmp_path.iterdir())
        assert good.fetch().read_bytes() == b"weights"


def test_what_a_killed_download_left_is_cleared_and_a_running_one_is_not(tmp_path):
    for name in ("a.1.partial", "a.2.partial"):
        (tmp_path / name).touch()
    os.utime(tmp_path / "a.1.partial", (0, 0))
    with written(tmp_path / "a.onnx", shared=True) as file:
        file.touch()
    assert {path.name for path in tmp_path.iterdir()} == {"a.onnx", "a.2.partial"}


def test_page_names_the_extra_before_it_downloads(published, tmp_path, monkeypatch):
    monkeypatch.setattr(catalogue, "EXPORT_PACKAGES", ("a_package_that_is_absent",))
    published("page-s", b"weights")
    with pytest.raises(GazelineError, match=r"\.\[train\].*page-vits.*\.onnx"):
        GazeModel("page-s", "cpu")
    assert not (tmp_path / "store").exists()


def test_best_logs_each_model_that_it_skips(published, graph, caplog):
    published("gazelle-pico", graph)
    published("gazelle-atto", graph)
    assert GazeModel("best", "cpu").session.model.name == "gazelle-pico"
    passed = re.findall("Passing over (.*?): Cannot download", caplog.text)
    assert passed == ["page-b", "page-s", "gazelle-vits", "gazelle-tinyplus"]


def test_best_is_in_order_of_accuracy_and_ends_with_what_needs_no_download(published):
    entries = catalogue.catalogue()["gaze"]
    errors = [entries[name].get("dist", 1) for name in entries["best"]["first_of"]]
    assert errors == sorted(errors) and len(errors) == len(entries) - 1
    assert find_model("gaze", "best", export_published).name == "builtin"


def test_list_and_fetch_go_by_the_chosen_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GAZELINE_MODELS", str(tmp_path))
    placed = [find_model("heads", "deimv2").path, find_model("gaze", "page-s").path]
    for path in (*placed, find_model("gaze", "page-b").source.path):
        path.write_bytes(b"put here by hand")
    listing = command("models", "list").stdout
    for row in (
        r"gazelle-pico +16 MB +not fetched +0.949/0.115 +MIT",
        r"page-s .* installed +0.964/0.086 +MIT, DINOv3",
        r"page-b .* not exported",
        r"heads +deimv2 .* installed +Apache-2.0",
    ):
        assert re.search(row, listing)
    fetched = command("models", "fetch", "deimv2", "page-s")
    assert fetched.stdout.splitlines() == list(map(str, placed))
    refused = command("models", "fetch", "page")
    assert refused.returncode == 1 and re.fullmatch("Error: .*'page'.*page-s.*\n", refused.stderr)


def test_a_download_is_checked_and_never_left_half_done(tmp_path, monkeypatch):
    monkeypatch.setenv("GAZELINE_MODELS", str(tmp_path))
    content = b"weights" * 300_000
    with http_files({"/good": content, "/cut": content[:-1]}) as site:
        good = Backbone("a", f"{site}/good", hashlib.sha256(content).hexdigest(), len(content), "")
        for name in ("cut", "gone"):
            with pytest.raises(GazelineError, match=f"{site}/{name}.*save it as .*a.safetensors"):
                replace(good, url=f"{site}/{name}").fetch()
            assert not list(tmp_path.iterdir())
        assert good.fetch().read_bytes() == content
