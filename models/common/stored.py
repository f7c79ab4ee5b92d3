"""Versioned JSON files that are either whole or not there."""

from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from models.common.errors import GazelineError
from models.common.files import replace_text
from models.common.text import text_of

Vector = tuple[float, float, float]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Document(Stored):
    called: ClassVar[str] = ""  # in messages, where the class's name will not do
    version: Literal[1] = 1

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(text_of(path))
        except ValidationError as error:
            problem = error.errors()[0]
            if problem["loc"] == ("version",):
                raise GazelineError(
                    f"{path} is of version {problem['input']!r}, and this Gazeline reads 1."
                ) from error
            where = ".".join(map(str, problem["loc"])) or "the file"
            kind = cls.called or f"a {cls.__name__.lower()} file"
            raise GazelineError(f"{path} is not {kind} ({where}: {problem['msg']}).") from error

    def save(self, path: Path) -> None:
        replace_text(path, self.model_dump_json(indent=1) + "\n")


def keep_previous(path: Path) -> None:
    """Copy a file that is about to be replaced to NAME.previous."""
    replace_text(path.with_name(f"{path.name}.previous"), text_of(path))
