import pytest

from models import GazelineError
from realtime.settings import Settings, load_settings, presets


def load(tmp_path, text, **options):
    (tmp_path / "my.toml").write_text(text, "utf-8")
    return load_settings(tmp_path / "my.toml", **options)


def test_the_default_preset_is_the_defaults_and_names_every_key():
    assert load_settings("default") == Settings()
    text = presets()["default"].read_text()
    for key, value in Settings().model_dump().items():
        assert all(f"{name} = " in text for name in (value if isinstance(value, dict) else [key]))


@pytest.mark.parametrize("name", presets())
def test_presets_load_and_stay_on_loopback(name):
    assert load_settings(name).bind == "tcp://127.0.0.1:5556"


def test_options_override_the_file(tmp_path):
    settings = load(tmp_path, "\ufeffsource = 1\r\nloop = true\r\n", loop=False, source=None)
    assert (settings.source, settings.loop) == (("1",), False)


def test_paths_are_relative_to_the_file(tmp_path):
    settings = load(tmp_path, 'source = "clip.mp4"\nmodel = "m.onnx"\ndetector = "builtin"')
    assert settings.source == (str(tmp_path / "clip.mp4"),)
    assert (settings.model, settings.detector) == (str(tmp_path / "m.onnx"), "builtin")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sorce = 1", r"sorce is not a setting; did you mean source\?"),
        ("[heads]\ntreshold = 0.5", r"heads.treshold is not .* heads.threshold\?"),
        ("threshold = 0.5", r"did you mean heads.threshold\?"),
        ("[camera]\nloop = true", "did you mean loop above the first"),
        ("[Camera]\nfps = 5", r"did you mean camera\?"),
        ("[heads]\nthreshold = 7", "heads.threshold: .* less than or equal to 1"),
        ("duration = nan", "duration: .*finite"),
        ('device = "gpu"', "device: .*'cuda'"),
        ("loop = yes", "not valid TOML: .*line 1"),
        ('source = "C:\\Users\\a.mp4"', "single quotes"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(GazelineError, match=f"my.toml.*{message}"):
        load(tmp_path, text)


def test_an_unknown_preset_lists_the_known_ones():
    with pytest.raises(GazelineError, match="robot"):
        load_settings("robto")
