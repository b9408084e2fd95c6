import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bierlab.documents import MAX_BYTES, Document, Rate, Section, at, read_document
from bierlab.errors import BadInput


class Step(Section):
    link_rate: Rate
    label: str = ""


class Plan(Section):
    steps: list[Step]


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "plan.yaml").write_text(text, encoding="utf-8", newline="")
        return read_document(tmp_path / "plan.yaml", Plan)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "steps:\n  - link_rate: 1G\n",
        "\ufeffSteps:\r\n\r\n  - Link-Rate: 1 Gbit/s\r\n    label:\r\n",
        "---\nsteps:\xa0[{link_rate: 1e9}]\n---\n",
        '{\n\t"steps": [{"link_rate":1000000000}]\n}',
        "steps:\n  - {<<: &fast {link_rate: 1G}}\n",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, text):
    assert read(text) == Plan(steps=[Step(link_rate="1G")])


def test_words_that_yaml_1_1_would_change_stay_text():
    words = ["no", "on", "10:00:00:00:00:01", "2024-01-01", "1_000"]
    assert Document.parse(f"[{', '.join(words)}]", "x").data == words


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}, *a{i}]\n" for i in range(25)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "steps:\n- link_rate: 1G\n- link_rat: 1G",
            r"line 3: steps\[1\].*did you mean 'link_rate'",
        ),
        (
            "steps:\n- label: a\n  link_rate: fast",
            r"line 3: steps\[0\].link_rate: 'fast' is not a rate",
        ),
        ("steps:\n- label: a", "line 2: .*'link_rate' is missing"),
        ("steps: 5\n---\n", "line 1: steps: expected a list"),
        ("steps: []\nsteps: []", "line 2: the key 'steps' appears twice"),
        ("steps: []\nSteps: []", "two spellings"),
        ("steps:\n\t- a", "spaces, not tabs"),
        ("steps: []\n---\nsteps: []", "second document"),
        ("", "empty"),
        ("\0", "control characters"),
        ("steps: !!python/name:os.getcwd", "tag .* is not supported"),
        ("steps: &a [*a]", "no anchor"),
        ("steps: [&a 1, &a 2]", "&a appears twice"),
        pytest.param(ALIAS_BOMB, "aliases expand past the limit", id="alias bomb"),
        pytest.param("[" * 33 + "]" * 33, "limit of 32 levels", id="deep"),
        pytest.param("- " * 200_000, "limit of 32 levels", id="very deep"),
        pytest.param("#" * (MAX_BYTES + 1), "limit of 16 MiB", id="large"),
    ],
)
def test_a_bad_file_is_refused_with_the_place_and_cause(read, text, message):
    with pytest.raises(BadInput, match=f"plan.yaml.*{message}"):
        read(text)


def test_later_checks_get_a_line_too():
    document = Document.parse("steps:\n- a\n- b\n", "plan.yaml")
    with (
        pytest.raises(BadInput, match=r"^plan.yaml: line 3: steps\[1\]: too slow$"),
        document.placing(),
        at("steps"),
        at(1),
    ):
        raise BadInput("too slow")


@given(
    st.recursive(
        st.booleans() | st.integers(-(2**64), 2**64) | st.floats(-1e300, 1e300) | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text("abc \U0001f600"), inner),
        max_leaves=8,
    )
)
def test_json_reads_as_the_json_module_reads_it(data):
    assert Document.parse(json.dumps([data]), "x").data == [data]
