import hashlib

import pytest
from helpers import http_files

from models import catalogue


@pytest.fixture
def published(tmp_path, monkeypatch):
    """Points every download at a server that has nothing, but for `published(name, content)`."""
    monkeypatch.setenv("GAZELINE_MODELS", str(tmp_path / "store"))
    entries, files = catalogue.catalogue(), {}
    with http_files(files) as site:
        for group in entries.values():
            for name, entry in group.items():
                download = entry.get("download", entry)
                if "url" in download:
                    monkeypatch.setitem(download, "url", f"{site}/{name}.onnx")

        def publish(name, content):
            files[f"/{name}.onnx"] = content
            digest = hashlib.sha256(content).hexdigest()
            monkeypatch.setitem(entries["gaze"][name]["download"], "sha256", digest)
            return files

        yield publish
