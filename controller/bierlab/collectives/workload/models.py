"""The shape of an MoE layer, from a preset or a Hugging Face config.json."""

import re
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field

from bierlab.collectives.workload import MAX_EXPERTS, MAX_TOP_K
from bierlab.documents import Document, validate
from bierlab.errors import BadInput, unknown
from bierlab.files import is_file

EXPERT_KEYS = ("n_routed_experts", "num_local_experts", "num_experts", "moe_num_experts")
TOP_K_KEYS = (
    "num_experts_per_tok",
    "experts_per_token",
    "top_k_experts",
    "moe_top_k",
    "moe_topk",
    "moe_k",
)
HIDDEN_KEYS = ("hidden_size", "d_model")
_NESTS = ("text_config", "llm_config", "language_config", "thinker_config", "ffn_config")
_VALUES_PER_FP8_SCALE = 128
MAX_GROUPED_EXPERTS = 4096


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
    fp8: bool = False
    groups: Groups | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.experts <= MAX_EXPERTS:
            raise BadInput(f"there must be 1 to {MAX_EXPERTS:,} experts, not {self.experts}")
        if not 1 <= self.top_k <= (most := min(self.experts, MAX_TOP_K)):
            raise BadInput(
                f"with {self.experts} experts, top-k must be 1 to {most}, not {self.top_k}"
            )
        if self.groups:
            self._check_groups(self.groups)

    def _check_groups(self, groups: Groups) -> None:
        size, left_over = divmod(self.experts, groups.count)
        if left_over or size * groups.kept < self.top_k or self.experts > MAX_GROUPED_EXPERTS:
            raise BadInput(
                f"{self.name} routes to {groups.kept} of {groups.count} groups, so it needs a "
                f"multiple of {groups.count} experts, up to {MAX_GROUPED_EXPERTS:,}, with "
                f"{self.top_k} or more in those groups; without --model there are no groups"
            )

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


def load_model(spec: str | Path) -> Model:
    """A preset by its name or family (`mixtral`), a config.json, or the folder that holds one."""
    text = str(spec)
    if is_file(config := Path(text, "config.json")):
        return _read(config)
    if is_file(text) or text.lower().endswith(".json"):
        return _read(Path(text))
    for preset in PRESETS:
        words = preset.name.split("-")
        names = [_folded("".join(words[: i + 1])) for i in range(len(words))]
        if _folded(text.rpartition("/")[2]) in names:
            return preset
    error = unknown("model", text, [preset.name for preset in PRESETS])
    raise BadInput(f"{error} (or give the path of a config.json)")


def from_config(config: Any, name: str) -> Model:
    """The model that a Hugging Face configuration describes."""
    if not isinstance(config, dict):
        raise BadInput("this is not a Hugging Face config.json: it has no keys")
    keys = _flattened(config)
    for what, names in (
        ("expert count", EXPERT_KEYS),
        ("top-k", TOP_K_KEYS),
        ("hidden size", HIDDEN_KEYS),
    ):
        if not keys.keys() & set(names):
            raise BadInput(f"it gives no {what} ({', '.join(names)}); is it an MoE model?")
    read = validate(keys, _Config)
    fp8 = read.quantization_config.get("quant_method") == "fp8"
    return Model(name, read.experts, read.top_k, read.hidden, fp8, read.groups())


def _same_in_all_layers(value: Any) -> Any:
    uniform = isinstance(value, list) and value and all(item == value[0] for item in value)
    return value[0] if uniform else value


_Count = Annotated[int, BeforeValidator(_same_in_all_layers), Field(ge=1, le=1 << 24)]


class _Config(BaseModel):
    experts: _Count = Field(validation_alias=AliasChoices(*EXPERT_KEYS))
    top_k: _Count = Field(validation_alias=AliasChoices(*TOP_K_KEYS))
    hidden: _Count = Field(validation_alias=AliasChoices(*HIDDEN_KEYS))
    n_group: _Count = 1
    topk_group: _Count | None = None
    topk_method: str = ""
    quantization_config: dict[str, Any] = Field(default_factory=dict)

    def groups(self) -> Groups | None:
        kept = self.topk_group or self.n_group
        if kept >= self.n_group or self.topk_method == "greedy":
            return None
        # DeepSeek-V2 ranks a group by its best expert, and V3 by its best two.
        return Groups(self.n_group, kept, 1 if self.topk_method == "group_limited_greedy" else 2)


def _flattened(config: dict[str, Any]) -> dict[str, Any]:
    """The keys that are set, with those of a nested language model on top."""
    keys = {key: value for key, value in config.items() if value is not None}
    for nest in _NESTS:
        if isinstance(config.get(nest), dict):
            keys |= _flattened(config[nest])
    return keys


def _read(path: Path) -> Model:
    document = Document.read(path)
    with document.placing():
        return from_config(document.data, str(path))


def _folded(name: str) -> str:
    return re.sub("[-_ ]", "", name.lower())
