"""The shape of an MoE layer, from a preset or a Hugging Face config.json."""

import re
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path
from typing import Any, NoReturn

from bierlab.collectives.workload import MAX_EXPERTS, MAX_TOP_K, model_keys
from bierlab.documents import Document, validate
from bierlab.errors import BadInput, unknown
from bierlab.files import is_file

_VALUES_PER_FP8_SCALE = 128
MAX_GROUPED_EXPERTS = 4096
_FLAGS = {
    "experts": ("expert count", "--experts"),
    "top_k": ("top-k", "--top-k"),
    "hidden": ("hidden size", "--token-bytes"),
}


@dataclass(frozen=True)
class Groups:
    """A token may use only its best `kept` of `count` equal groups of experts."""

    count: int
    kept: int
    scored_by: int = 2
    """A group's score is the sum of this many of its experts' best scores."""


@dataclass(frozen=True)
class Model:
    name: str
    experts: int
    top_k: int
    hidden: int
    """The values in a token as it is sent: the latent size, in a model that has one."""
    fp8: bool = False
    groups: Groups | None = None
    zero_experts: int = 0
    """Experts that compute nothing, so that nothing is sent to them. Their ids come last."""
    notes: tuple[str, ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        if self.experts < 1 or self.choices > MAX_EXPERTS:
            raise BadInput(f"there must be 1 to {MAX_EXPERTS:,} experts, not {self.choices}")
        if not 1 <= self.top_k <= (most := min(self.choices, MAX_TOP_K)):
            raise BadInput(
                f"with {self.experts} experts, top-k must be 1 to {most}, not {self.top_k}"
            )
        if self.groups:
            self._check_groups(self.groups)

    def _check_groups(self, groups: Groups) -> None:
        size, left_over = divmod(self.choices, groups.count)
        if left_over or size * groups.kept < self.top_k or self.choices > MAX_GROUPED_EXPERTS:
            raise BadInput(
                f"{self.name} routes to {groups.kept} of {groups.count} groups, so it needs a "
                f"multiple of {groups.count} experts, up to {MAX_GROUPED_EXPERTS:,}, with "
                f"{self.top_k} or more in those groups; without --model there are no groups"
            )

    @property
    def choices(self) -> int:
        """How many experts the gate chooses from."""
        return self.experts + self.zero_experts

    @property
    def token_bytes(self) -> int:
        """BF16 values, or FP8 values with a float32 scale for each 128, as DeepEP sends them."""
        if self.fp8:
            return self.hidden + 4 * ceil(self.hidden / _VALUES_PER_FP8_SCALE)
        return 2 * self.hidden


DEFAULT = Model("DeepSeek-V3", 256, 8, 7168, fp8=True, groups=Groups(8, 4))
PRESETS = (
    DEFAULT,
    Model("Kimi-K2", 384, 8, 7168, fp8=True),
    Model("Qwen3-30B-A3B", 128, 8, 2048),
    Model("OLMoE", 64, 8, 2048),
    Model("Mixtral-8x7B", 8, 2, 4096),
    Model("gpt-oss-120b", 128, 4, 2880),
)


def load_model(spec: str | Path, **fallbacks: int | None) -> Model:
    """A preset by its name or family (`mixtral`), a config.json, or the folder that holds one.

    `fallbacks` are for the `experts`, `top_k` and `hidden` that a file does not give.
    """
    text = str(spec)
    if is_file(config := Path(text, "config.json")):
        return _read(config, fallbacks)
    if is_file(text) or text.lower().endswith(".json"):
        return _read(Path(text), fallbacks)
    for preset in PRESETS:
        words = preset.name.split("-")
        names = [_folded("".join(words[: i + 1])) for i in range(len(words))]
        if _folded(text.rpartition("/")[2]) in names:
            return preset
    error = unknown("model", text, [preset.name for preset in PRESETS])
    raise BadInput(f"{error} (or give the path of a config.json)")


def from_config(config: Any, name: str, **fallbacks: int | None) -> Model:
    """The model that a Hugging Face configuration describes."""
    if not isinstance(config, dict):
        raise BadInput("this is not a Hugging Face config.json: it has no keys")
    keys = model_keys.flattened(config)
    read = validate(keys, model_keys.Config)
    given = read.experts, read.top_k, read.latent or read.hidden
    experts, top_k, hidden = (
        value or fallbacks.get(size) or _lacks(size)
        for size, value in zip(_FLAGS, given, strict=True)
    )
    method = read.quantization_config.get("quant_method") or read.dtype
    fp8 = method in ("fp8", "fbgemm_fp8")
    zero_experts = read.zero_experts or int(read.model_type == "zaya")  # Its skip has no key.
    notes = []
    if read.latent:
        notes.append(f"tokens are sent as {read.latent:,} latent values, not at the hidden size")
    if read.quantization_config and not fp8:
        notes.append("tokens are BF16, as the model's quantisation is not fp8 (set --token-bytes)")
    if unused := model_keys.unused(keys):
        notes.append(f"not used from the model: {', '.join(map(repr, unused))}")
    return Model(name, experts, top_k, hidden, fp8, _groups(read), zero_experts, tuple(notes))


def _lacks(size: str) -> NoReturn:
    what, flag = _FLAGS[size]
    keys = ", ".join(model_keys.SIZE_KEYS[size][:4])
    raise BadInput(f"it gives no {what} ({keys}, ...); is it an MoE model? If so, set {flag}")


def _groups(read: model_keys.Config) -> Groups | None:
    if not (0 < read.groups_kept < read.groups and read.use_grouped_topk):
        return None
    # DeepSeek-V2 ranks a group by its best expert, and V3 by its best two.
    scored_by = 1 if read.topk_method == "group_limited_greedy" else 2
    return (
        None if read.topk_method == "greedy" else Groups(read.groups, read.groups_kept, scored_by)
    )


def _read(path: Path, fallbacks: dict[str, int | None]) -> Model:
    document = Document.read(path)
    with document.placing():
        return from_config(document.data, str(path), **fallbacks)


def _folded(name: str) -> str:
    return re.sub("[-_ ]", "", name.lower())
