"""The files that a run reads. Users edit them, so a path does not say what ran."""

from hashlib import sha256
from pathlib import Path

from bierlab.errors import BadInput
from bierlab.experiment.cases import algorithm_names
from bierlab.experiment.spec import Experiment
from bierlab.files import named_file


def input_hashes(experiment: Experiment) -> dict[str, str]:
    return {name: hashed(path) for name, path in input_files(experiment).items()}


def input_files(experiment: Experiment) -> dict[str, Path]:
    """By option, and an algorithm's by its name."""
    values = {
        name: getattr(experiment, name)
        for name in ("topo", "trace", "model", "ocs", "routes", "cc", "flows", "background")
    }
    values |= {name: name for name in algorithm_names(experiment) if name.endswith(".py")}
    return {
        name: path
        for name, value in values.items()
        if isinstance(value, str | Path) and (path := named_file(str(value)))
    }


def hashed(path: Path) -> str:
    digest = sha256()
    try:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    return digest.hexdigest()
