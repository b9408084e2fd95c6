"""Users' YAML and JSON files as pydantic models, with errors that give the place and a remedy."""

import re
import reprlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from bierlab import plain_yaml, units
from bierlab.errors import BadInput, unknown
from bierlab.files import read_text

MAX_BYTES = 16 << 20

Place = tuple[str | int, ...]
"""The keys and indices that lead to a value, such as ("links", 3, "rate")."""

Model = TypeVar("Model", bound=BaseModel)


class Misplaced(BadInput):
    """Bad input at a place in a document. `Document.placing` adds the file and the line."""

    def __init__(self, problem: str, place: Place = ()) -> None:
        path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)
        super().__init__(f"{path.removeprefix('.')}: {problem}" if place else problem)
        self.problem = problem
        self.place = place


@contextmanager
def at(*place: str | int) -> Iterator[None]:
    """Give a place to any BadInput raised inside. Places nest."""
    try:
        yield
    except Misplaced as error:
        raise Misplaced(error.problem, place + error.place) from None
    except BadInput as error:
        raise Misplaced(str(error), place) from None


class Section(BaseModel):
    """A mapping whose keys may be in any letter case, and in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _fold_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = {_folded(key): key for key in _keys(cls)}
        folded = {known.get(_folded(str(key))) or key: value for key, value in data.items()}
        if len(folded) < len(data):
            raise ValueError("one key appears in two spellings; keep one")
        # A key with nothing after it, such as `groups:`, counts as left out.
        return {k: v for k, v in folded.items() if v is not None or k not in known.values()}


def _typed(parse: Callable[[str], float]) -> BeforeValidator:
    def validator(value: Any) -> float:
        try:
            return parse(str(value))
        except BadInput as error:
            raise ValueError(str(error)) from None

    return BeforeValidator(validator)


Size = Annotated[int, _typed(units.parse_size)]
Rate = Annotated[float, _typed(units.parse_rate)]
Time = Annotated[float, _typed(units.parse_time)]
Fraction = Annotated[float, _typed(units.parse_fraction)]


@dataclass(frozen=True)
class Document:
    source: str
    text: str
    data: Any

    @classmethod
    def read(cls, path: Path) -> "Document":
        return cls.parse(read_text(path, MAX_BYTES), str(path))

    @classmethod
    def parse(cls, text: str, source: str) -> "Document":
        text = plain_yaml.normalised(text)
        try:
            return cls(source, text, plain_yaml.parse(text))
        except BadInput as error:
            raise BadInput(f"{source}: {error}") from None

    @contextmanager
    def placing(self) -> Iterator[None]:
        """Name this file, and the line if it is known, in any BadInput raised inside."""
        try:
            yield
        except BadInput as error:
            place = error.place if isinstance(error, Misplaced) else ()
            line = f"line {plain_yaml.line_of(self.text, place)}: " if place else ""
            raise BadInput(f"{self.source}: {line}{error}") from None


def read_document(path: Path, model: type[Model]) -> Model:
    """A YAML or JSON file as `model`."""
    document = Document.read(path)
    with document.placing():
        return validate(document.data, model)


def validate(data: Any, model: type[Model]) -> Model:
    """Plain data as `model`. Raises Misplaced for the first thing wrong with it."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = error.errors(include_url=False)
        # A misspelt key also shows as a missing one, and the misspelling is the cause.
        first = min(problems, key=lambda problem: problem["type"] != "extra_forbidden")
        raise _explained(dict(first), model) from None


def natural_key(name: str) -> str:
    """Sorts h2 before h10."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name)


def _explained(problem: dict[str, Any], model: type[BaseModel]) -> Misplaced:
    place, kind, found = problem["loc"], problem["type"], reprlib.repr(problem["input"])
    if kind == "extra_forbidden":
        keys = [key for section in _models_at(model, place[:-1]) for key in _keys(section)]
        return Misplaced(str(unknown("key", place[-1], keys)), place)
    if kind == "missing" and isinstance(place[-1], str):
        return Misplaced(f"the key {place[-1]!r} is missing", place[:-1])
    if kind == "value_error":
        return Misplaced(str(problem["ctx"]["error"]), place)
    if kind in ("model_type", "dict_type"):
        return Misplaced(f"expected keys with values, not {found}", place)
    if kind in ("list_type", "tuple_type"):
        return Misplaced(f"expected a list, not {found}", place)
    if kind in ("missing", "too_long", "too_short"):
        return Misplaced(f"{found} has too {'many' if kind == 'too_long' else 'few'} items", place)
    return Misplaced(f"{problem['msg'].removeprefix('Input ')}, not {found}", place)


def _models_at(model: type[BaseModel], place: Place) -> list[type[BaseModel]]:
    models = [model]
    for step in place:
        fields = [field for each in models for key, field in _keys(each).items() if key == step]
        if fields:
            models = [inner for field in fields for inner in _models_in(field.annotation)]
    return models


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    for argument in get_args(annotation):
        yield from _models_in(argument)
    if hasattr(annotation, "model_fields"):
        yield annotation


def _keys(model: type[BaseModel]) -> dict[str, Any]:
    return {field.alias or name: field for name, field in model.model_fields.items()}


def _folded(key: str) -> str:
    return key.strip().lower().replace("-", "_").replace(" ", "_")
