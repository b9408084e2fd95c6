"""What the parts of a trace are: by the names that people give them, or as the user says."""

import re
from functools import lru_cache

from bierlab.errors import BadInput, unknown

_OF = r"s?(_?(ids?|idxs?|index|indices|no|nr|num|number|pos|positions?|name))?"
_NAMES = {
    "sender": rf"((source|src|sender|from|origin|ep|dp)_?ranks?|sender|src|(source|src)_gpu){_OF}",
    "rank": rf"rank{_OF}",
    "layer": rf"((\w+_)?(?<!num_)(?<!n_)(?<!hidden_)layer{_OF}|l|(inner_)*number)",
    "expert": rf"(\w*_)?(routed|selected|chosen|active|activated|topk|top)_expert{_OF}|routing"
    rf"|topk{_OF}|expert{_OF}|ids"
    r"|(topk?|expert|exp|e|k|slot|choice|column|idx?)s?_?((id|idx)s?_?)?\d+(_id|_expert)?",
    "weight": r"(\w*_)?(w|weights?|probs?|probabilit(y|ies)|scores?|gates?|topk_val(ue)?s)_?\d*",
    "token": rf"(token|tok|position|pos){_OF}|token_in_\w+|(global|local)_token{_OF}",
    "step": rf"(\w+_)?(step|batch|req|request|seq|sequence|sample|prompt|iter|iteration){_OF}"
    r"|phase|stage",
    "slot": r"(slot|choice|k|topk_(slot|pos|rank))(_?(id|idx|index))?",
    "counter": r"|unnamed_0|index|idx|id|row|no|n|i|t",
    "warm-up": r"(is_)?(warm_?up|dummy|profil(e|ing))(_run)?",
    "count": r"(\w*_)?(counts?|loads?|hist|histogram|freq|frequency|hits|popularity|activations)"
    r"|(num|n)_tokens|(num_)?tokens_per_expert",
    "ignore": r"(\w*_)?(text|str|word|piece|time|timestamp|ts|len|length|size)|time_\w+|num_\w+s",
}
"""The first that matches holds."""
ROLES = "expert", "weight", "token", "layer", "sender", "step", "slot", "ignore"
"""Those that a user can give."""
GROUPING = "token", "layer", "sender", "rank", "step"
"""The roles that say which rows belong together. A rank is a sender, or a place in the top k."""
AXES = "tokens", "layers", "senders", "steps", "k"


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """`Top-K IDs` and `topkIds` as `topk_ids`."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:100]).lower())
    return "_".join(words).replace("top_k", "topk")


class Legend:
    """The roles of one file's fields, and what its reader has to tell the user of them.

    The arguments are as in `--trace-fields blk=layer,gpu=sender` and `--trace-axes tokens,k`.
    """

    def __init__(self, fields: str | None = None, axes: str | None = None) -> None:
        self.told = {folded(name): _one_of(ROLES, "role", role) for name, role in _pairs(fields)}
        self.axes = [_one_of(AXES, "axis", axis) for axis, _ in _pairs(axes)]
        self.sizes = [_size(size) for _, size in _pairs(axes)]
        self.used: set[str] = set()
        self.notes: list[str] = []
        self._roles: dict[str, str | None] = {}
        if len(self.told) < len(_pairs(fields)):
            raise BadInput("--trace-fields names one field twice")
        if any(self.axes.count(axis) > 1 for axis in AXES[1:]):
            raise BadInput("in --trace-axes, only tokens may come twice")

    def role(self, name: str) -> str | None:
        if name not in self._roles:
            known = (role for role, names in _NAMES.items() if re.fullmatch(names, folded(name)))
            self._roles[name] = self.told.get(folded(name)) or next(known, None)
        return self._roles[name]

    def take_as_ids(self, name: str) -> None:
        self._roles[name] = "expert"

    def check_told(self) -> None:
        """Once a file is read, refuse what the user said of a field that it does not have."""
        for name in self.told.keys() - set(map(folded, self._roles)):
            raise BadInput(f"--trace-fields: {unknown('field', name, self._roles)}")


def unclear(name: str, problem: str, roles: str = "token, layer, sender, step") -> BadInput:
    example = f"--trace-fields {folded(name)}=ROLE"
    return BadInput(f"{name!r} {problem}; say what it is with {example} ({roles} or ignore)")


def _pairs(text: str | None) -> list[tuple[str, str]]:
    items = [item.partition("=") for item in (text or "").strip("[]").split(",") if item.strip()]
    return [(name.strip(), value.strip()) for name, _, value in items]


def _one_of(choices: tuple[str, ...], kind: str, typed: str) -> str:
    spellings = {choice.removesuffix("s"): choice for choice in choices}
    if choice := spellings.get(typed.lower().removesuffix("s")):
        return choice
    raise BadInput(f"{typed!r} is no {kind} of a trace; choose from {', '.join(choices)}")


def _size(typed: str) -> int:
    if typed and not re.fullmatch("[1-9][0-9]{0,8}", typed):
        raise BadInput(f"in --trace-axes, {typed!r} is not a length; write it like k=8")
    return int(typed or -1)
