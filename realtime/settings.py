"""Settings, from a TOML file or a preset and then the command line. See docs/settings.md."""

import re
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from models.catalogue import Device, catalogue
from models.common.errors import GazelineError
from models.common.text import text_of
from models.defaults import DETECTOR_SIZE, HEAD_THRESHOLD
from realtime.address import DEFAULT_ADDRESS, kind_of, public_name

USUAL_PIXELS = 1920 * 1080  # four of these fit in the 64 MB of shared memory that Docker gives
SMALLEST_CROP = 0.01
PRESETS = Path(__file__).parent.with_name("configs")


def _index_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


SourceName = Annotated[str, BeforeValidator(_index_as_text), Field(min_length=1)]


PublicName = Annotated[str, Field(min_length=1, max_length=64)]
Several = BeforeValidator(
    lambda value: tuple(value) if isinstance(value, list | tuple) else (value,)
)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


S = TypeVar("S", bound=Section)


def _crop(value: Any) -> Any:
    """From a list, or from an option's X1,Y1,X2,Y2."""
    try:
        x1, y1, x2, y2 = map(
            float, value.strip("[]() ").split(",") if isinstance(value, str) else value
        )
    except (TypeError, ValueError):
        raise ValueError("give four numbers, X1,Y1,X2,Y2, such as 0.25,0,0.75,1") from None
    if not all(0 <= edge <= 1 for edge in (x1, y1, x2, y2)):
        raise ValueError("its numbers are from 0 to 1: divide pixels by the width or the height")
    if min(x2 - x1, y2 - y1) < SMALLEST_CROP:
        raise ValueError(f"X2 and Y2 must be at least {SMALLEST_CROP} more than X1 and Y1")
    return x1, y1, x2, y2


class CameraSettings(Section):
    width: int = Field(1280, ge=16, le=8192)
    height: int = Field(720, ge=16, le=8192)
    fps: float = Field(30, gt=0, le=1000)


class HeadSettings(Section):
    threshold: float = Field(HEAD_THRESHOLD, ge=0.05, le=1)
    detector_size: int = Field(DETECTOR_SIZE, ge=64, le=2048)
    interval_s: float = Field(0.11, ge=0, le=10)


class PeopleSettings(Section):
    memory_s: float = Field(2.0, ge=0, le=60)
    smoothing_s: float = Field(0.2, ge=0, le=10)
    # Not written while it is unset, so that studies from before it keep their keys.
    most: int | None = Field(None, ge=1, le=1000, exclude_if=lambda most: most is None)


class AttentionSettings(Section):
    min_look_s: float = Field(0.2, ge=0, le=60)
    max_gap_s: float = Field(0.3, ge=0, le=60)
    follow_s: float = Field(2.0, ge=0, le=60)
    margin: float = Field(0.06, ge=0, le=0.5)
    least_lead: float = Field(0.35, gt=0, le=1)


class Settings(Section):
    source: Annotated[tuple[SourceName, ...], Several, Field(min_length=1, max_length=16)] = ("0",)
    name: Annotated[tuple[PublicName, ...], Several] = ()
    rotate: Literal[0, 90, 180, 270] = 0
    mirror: bool = False
    crop: Annotated[tuple[float, float, float, float], BeforeValidator(_crop)] | None = None
    model: str = "builtin"
    detector: str = "builtin"
    direction_model: str = "builtin"
    chooser: str = "builtin"
    eye_model: str | None = None
    device: Device = "auto"
    threads: int = Field(0, ge=0, le=256)
    bind: str = DEFAULT_ADDRESS
    control: str = "tcp://127.0.0.1:*"
    keys: str | None = None
    open: bool = False
    publish_frames: bool = False
    regions: str | None = None
    record: str | None = None
    lsl: bool = False
    window: bool = True
    loop: bool = False
    duration: float | None = Field(None, gt=0)
    camera: CameraSettings = CameraSettings()
    heads: HeadSettings = HeadSettings()
    people: PeopleSettings = PeopleSettings()
    attention: AttentionSettings = AttentionSettings()

    @model_validator(mode="after")
    def _names_each_source(self) -> Self:
        if len(set(self.name)) != len(self.name) or len(self.name) not in (0, len(self.source)):
            raise ValueError("name must have one entry for each source, and no two alike")
        return self

    @model_validator(mode="after")
    def _leaves_an_eye_model_its_picture(self) -> Self:
        if self.eye_model and (self.rotate or self.mirror or self.crop):
            raise ValueError(
                "an eye model needs its camera's own picture: leave out rotate, mirror and crop"
            )
        return self

    @property
    def sources(self) -> dict[str, str]:
        """Each source, by the name that its messages carry."""
        kinds = [public_name(source) for source in self.source]
        numbered = [
            kind if kinds.count(kind) == 1 else f"{kind}-{kinds[:index].count(kind) + 1}"
            for index, kind in enumerate(kinds)
        ]
        return dict(zip(self.name or numbered, self.source, strict=True))

    @property
    def most_pixels(self) -> int:
        """Larger pictures are scaled down to this area."""
        return max(USUAL_PIXELS, self.heads.detector_size**2)

    def of_results(self) -> dict[str, Any]:
        """Those that decide results. None is a path or an address, so they can be passed on."""
        names = {"rotate", "mirror", "crop", "heads", "people", "attention"}
        return self.model_dump(include=names, mode="json")


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(PRESETS.glob("*.toml"))}


def load_settings(config: str | Path | None = None, **options: Any) -> Settings:
    """`config` is a file or a preset's name. Options that are not None override it."""
    values = _read(config) if config is not None else {}
    given = {name: value for name, value in options.items() if value is not None}
    return validated(Settings, values | given, "")


def _read(config: str | Path) -> dict[str, Any]:
    path = Path(config) if Path(config).is_file() else presets().get(str(config))
    if path is None:
        raise GazelineError(f"{config} is neither a file nor a preset ({', '.join(presets())}).")
    values = read_toml(path)
    settings = validated(Settings, values, f"{path}: ")
    # A path in a file means the same whichever folder the app is started from.
    is_path = {
        "model": settings.model not in catalogue()["gaze"],
        "detector": settings.detector not in catalogue()["heads"],
        "direction_model": settings.direction_model not in catalogue()["direction"],
        "chooser": settings.chooser not in catalogue()["chooser"],
        "eye_model": settings.eye_model is not None,
        "regions": settings.regions is not None,
        "keys": settings.keys is not None,
        "record": settings.record is not None,
    }

    def placed(name: str) -> str:
        return str(path.absolute().parent / Path(name).expanduser())

    values["source"] = [placed(s) if kind_of(s) == "file" else s for s in settings.source]
    return values | {key: placed(values[key]) for key in is_path if is_path[key]}


def read_toml(path: Path) -> dict[str, Any]:
    text = text_of(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = _toml_hint(str(error), text)
        raise GazelineError(f"{path} is not valid TOML: {error}.{hint}") from error


def _toml_hint(cause: str, text: str) -> str:
    if "'\\'" in cause or "hex" in cause:
        return " Write a path in 'single quotes'."
    number = re.search(r"at line (\d+)", cause)
    line = text.split("\n")[int(number[1]) - 1].strip() if number else ""
    header = re.match(r"(\[+\w+\.)([^\]\"']+?)((?:\.keyframes)?\]+)", line)
    key = re.match(r"()([^=\[\"']+?)( *=)", line)
    if (found := header or key) and not re.fullmatch(r"[A-Za-z0-9_.-]+", found[2]):
        quoted = f'{found[1]}"{found[2]}"{found[3]}'
        return f" Put a name with spaces, accents or signs in quotes: {quoted}"
    return ""


def validated(kind: type[S], values: dict[str, Any], origin: str) -> S:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            key = ".".join(map(str, problem["loc"])).removesuffix(".[key]")
            unknown = problem["type"] == "extra_forbidden"
            cause = problem["msg"].removeprefix("Value error, ")
            problems.append(_unknown(kind, key) if unknown else f"{key}: {cause}.".lstrip(": "))
        raise GazelineError(origin + " ".join(problems)) from error


def _unknown(kind: type[Section], key: str) -> str:
    schema = kind.model_json_schema()
    known: dict[str, str] = {}
    for name, field in schema["properties"].items():
        reference = field.get("$ref", "")
        entries = (field.get("additionalProperties") or {}).get("$ref", "")  # sections by any name
        section = schema.get("$defs", {}).get((reference or entries).rpartition("/")[2], {})
        inner = section.get("properties", ())
        known |= {name: name} | {own: f"{name}.{own}" if reference else own for own in inner}
    near = get_close_matches(key.rpartition(".")[2].lower(), known, 1)
    if not near:
        return f"{key} is not a setting."
    misplaced = "." in key and known[near[0]] in schema["properties"]
    place = " above the first [section]" if misplaced else ""
    return f"{key} is not a setting; did you mean {known[near[0]]}{place}?"
