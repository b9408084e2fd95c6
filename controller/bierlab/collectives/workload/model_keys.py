"""The keys of a model's configuration that change what is sent, in the spellings in use."""

import re
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field

SIZE_KEYS = {
    size: tuple(keys.split())
    for size, keys in {
        "experts": "n_routed_experts num_routed_experts num_local_experts num_experts n_experts "
        "moe_num_experts num_moe_experts moe_num_primary_experts",
        "top_k": "num_experts_per_tok num_experts_per_token experts_per_token top_k_experts "
        "moe_top_k moe_topk moe_k moe_router_topk n_activated_experts num_selected_experts "
        "moe_num_active_primary_experts",
        "hidden": "hidden_size d_model dim n_embd",
        "latent": "moe_latent_size routed_expert_hidden_size moe_hidden_size",
        "zero_experts": "zero_expert_num num_zero_experts num_null_experts",
    }.items()
}
_GROUP_KEYS = (
    "n_group",
    "num_expert_group",
    "num_expert_groups",
    "n_expert_groups",
    "moe_router_num_groups",
)
_KEPT_KEYS = "topk_group", "num_expert_groups_per_tok", "n_limited_groups", "moe_router_group_topk"
_NESTS = "text_config", "llm_config", "language_config", "thinker_config", "ffn_config", "moe"
_OF_ROUTING = re.compile("expert|moe")
_SENDS_NOTHING = re.compile(
    "share|intermediate|inter_dim|ffn|hidden_dim|layer|loss|norm|scal|bias|jitter|noise|logit|score"
    "|scoring|activation|_fn|swiglu|dtype|fp32|weight|gemm|implementation|parallel|_type$"
    "|^(use|is|enable)_moe"
)
"""Keys about an expert's inside, which layers have experts, or how the gate is scored."""


def _same_in_all_layers(value: Any) -> Any:
    uniform = isinstance(value, list) and value and all(item == value[0] for item in value)
    return value[0] if uniform else value


_Size = Annotated[int, BeforeValidator(_same_in_all_layers), Field(ge=0, le=1 << 24)]


def _any_of(keys: tuple[str, ...]) -> Any:
    return Field(default=0, validation_alias=AliasChoices(*keys))


class Config(BaseModel):
    """0 stands for a size that is not given."""

    experts: _Size = _any_of(SIZE_KEYS["experts"])
    top_k: _Size = _any_of(SIZE_KEYS["top_k"])
    hidden: _Size = _any_of(SIZE_KEYS["hidden"])
    latent: _Size = _any_of(SIZE_KEYS["latent"])
    zero_experts: _Size = _any_of(SIZE_KEYS["zero_experts"])
    groups: _Size = _any_of(_GROUP_KEYS)
    groups_kept: _Size = _any_of(_KEPT_KEYS)
    use_grouped_topk: bool = True
    topk_method: str = ""
    model_type: str = ""
    dtype: str = ""
    quantization_config: dict[str, Any] = Field(default_factory=dict)


def flattened(config: dict[str, Any]) -> dict[str, Any]:
    """The keys that are set, with those of a nested language model on top."""
    keys = {str(key).lower(): value for key, value in config.items() if value is not None}
    for nest in _NESTS:
        if isinstance(keys.get(nest), dict):
            keys |= flattened(keys.pop(nest))
    return keys


def unused(keys: dict[str, Any]) -> list[str]:
    """Keys that are set and may bear on routing, but are not read or lose to another spelling."""
    read = set()
    for spellings in (*SIZE_KEYS.values(), _GROUP_KEYS, _KEPT_KEYS):
        given = [key for key in spellings if key in keys]
        read |= {key for key in given if keys[key] == keys[given[0]]}
    routing = [key for key in keys if _OF_ROUTING.search(key) and not _SENDS_NOTHING.search(key)]
    return [key for key in routing if keys[key] and key not in read]
