import json
import random
import re

import pytest
import yaml

from pytest_llmtrace.errors import LlmtraceError
from pytest_llmtrace.traces import yaml_text
from pytest_llmtrace.traces.yaml_text import dump, load

PIECES = [
    *" \t\n\r\0\x1b\x7f\x85\xa0\u2028\u2029\u3000\ufeff\uffff\ud800\udc00😀中é:#-?|>'\"\\,[]{}&*!%@`~=.",
    *[
        "\n",
        "\n",
        "\n\n",
        "  ",
        "a",
        "word",
        "yes",
        "No",
        "null",
        "true",
        "1",
        "1e3",
        "0o7",
        "1_000",
        "12:30",
    ],
    *["2024-01-02", ".inf", "---", "...", "<<", "<<<<<<< HEAD", "=======", ": ", " #", "- ", "x" * 300],
]
ATOMS = [None, True, False, 0, 1, -7, 10**40, 1.0, -0.0, 0.1, 1e22, 1e-7, 1.5e300, float("inf"), float("nan")]


def some_text(rng):
    return "".join(rng.choices(PIECES, k=rng.choice([0, 1, 1, 2, 3, 5, 9])))


def some_value(rng, depth=0):
    kind = rng.random()
    if depth < 3 and kind < 0.2:
        return [some_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    if depth < 3 and kind < 0.4:
        return {some_text(rng): some_value(rng, depth + 1) for _ in range(rng.randrange(4))}
    return rng.choice(ATOMS) if kind < 0.55 else some_text(rng)


def documents(count):
    rng = random.Random(7)
    return [{some_text(rng): some_value(rng) for _ in range(rng.randrange(4))} for _ in range(count)]


def test_any_value_round_trips_through_our_loader_and_the_stock_one():
    for document in documents(700):
        written = dump(document)
        assert repr(load(written)) == repr(document)
        assert repr(yaml.safe_load(written)) == repr(document)


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(lambda data: data.replace(b"\n", b"\r\n"), id="crlf"),
        pytest.param(lambda data: b"\xef\xbb\xbf" + data, id="bom"),
        pytest.param(lambda data: re.sub(rb"(?m)[ \t]+$", b"", data), id="trailing-blanks-stripped"),
        pytest.param(lambda data: data.rstrip(), id="final-newline-stripped"),
        pytest.param(lambda data: data.rstrip() + b"\n", id="end-of-file-fixed"),
        pytest.param(lambda data: data + b"\n\n", id="blank-lines-added"),
    ],
)
def test_a_file_keeps_its_values_however_it_is_saved(saved):
    for document in documents(300):
        assert repr(load(saved(dump(document)))) == repr(document)


def test_a_node_reads_as_people_would_write_it():
    node = {
        "system_prompt": "You write SQL 😀\n\n\tuse 订单\n",
        "user_prompt": "Find " + "many " * 40 + "rows",
        "reason_content": "",
        "output_content": '{"sql": "SELECT 1"}',
        "params": {"temperature": 0},
        "tools": [{"name": "run", "required": ["sql", "no"]}],
    }
    assert dump(node).decode().splitlines() == [
        "system_prompt: |",
        "  You write SQL 😀",
        "",
        "  \tuse 订单",
        "user_prompt: " + node["user_prompt"],
        'reason_content: ""',
        """output_content: '{"sql": "SELECT 1"}'""",
        "params: {temperature: 0}",
        "tools:",
        "  - name: run",
        '    required: [sql, "no"]',
    ]


@pytest.mark.parametrize("line_end", ["\n", "  \n", "\r\n", "\x85\n"])
def test_a_one_word_edit_changes_one_line(line_end):
    text = line_end.join(["first", "never lie", "  last"])
    before, after = (dump({"k": t}).splitlines() for t in (text, text.replace("never", "always")))
    (changed,) = (new for old, new in zip(before, after, strict=True) if old != new)
    assert changed.startswith(b"  always lie")
    assert b"first" not in changed and b"last" not in changed


@pytest.mark.parametrize(
    "text", ["yes", "y", "OFF", "null", "~", "1e3", "0o17", "1_000", "12:30", "2024-01-02"]
)
def test_text_that_some_yaml_version_would_misread_is_quoted(text):
    assert dump({text: text}).decode() == f'"{text}": "{text}"\n'


def test_text_stays_text_when_a_formatter_drops_quotes_that_its_version_does_not_need():
    assert load(b"[yes, off, 12:30, 1e3, 0o17, 2024-01-02, =]") == [
        "yes",
        "off",
        "12:30",
        "1e3",
        "0o17",
        "2024-01-02",
        "=",
    ]
    assert repr(load(b"[1e-07, 1.0, 1, True, ~]")) == "[1e-07, 1.0, 1, True, None]"


def test_the_start_of_a_line_survives_formatters():
    assert dump({"k": "a \n\u3000b"}).endswith(b'\n  \\u3000b"\n')
    assert load(b"k: |-\n  \ta\n  b\n") == {"k": "\ta\nb"}


def test_anchors_merge_keys_and_old_cassette_tags_load():
    data = b"a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}\nc: !!binary aGk=\nd: !!python/unicode text\n"
    assert load(data) == {"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 3}, "c": b"hi", "d": "text"}


def test_a_prompt_of_a_million_tokens_round_trips():
    document = {"block": "a line of the prompt\n" * 200_000, "quoted": "a line \n" * 50_000}
    assert load(dump(document)) == document


def bomb(template):
    return "a0: &a0 {k: v}\n" + "".join(
        f"a{n}: &a{n} " + template.replace("*", f"*a{n - 1}") + "\n" for n in range(1, 400)
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: [hunter2\n", "line 3: not valid YAML: .*expected ',' or ']'"),
        ("a: 1\nb: hunter2: x\n", "line 2: not valid YAML: mapping values are not allowed"),
        ("a: *hunter2", "line 1: not valid YAML: found undefined alias"),
        ('a: "\\ud800"\nb: *hunter2', "line 2: not valid YAML: found undefined alias"),
        ("a: !hunter2 x", "line 1: not valid YAML: could not determine a constructor"),
        ("a: !!python/object/apply:os.getcwd []", "line 1: not valid YAML: could not determine"),
        ("a: 1\nb: !!int hunter2", "line 2: a value that does not fit"),
        ("a: !!bool hunter2", "line 1: a value that does not fit"),
        ("a: 1\n---\nb: 2", "line 2: not valid YAML"),
        ("a: 1\nb: hunter2\0", "line 2: not valid UTF-8 text"),
        ('a: "x\\\n<<<<<<< HEAD\n y\n=======\n z\n>>>>>>> main\n"', "line 2: merge conflict marker"),
        ("<<<<<<< HEAD\r\na: 1\r\n", "line 1: merge conflict marker"),
        ("a: &a [*a]", "line 1: nested deeper"),
        pytest.param("[" * 200_000, "line 1: nested deeper", id="deep-flow"),
        pytest.param("- " * 200_000, "line 1: nested deeper", id="deep-block"),
        pytest.param(bomb("[*]"), "nested deeper", id="alias-chain"),
        pytest.param(bomb("[*, *, *]"), "aliases expand past", id="alias-bomb"),
        pytest.param(bomb("{<<: [*, *, *]}"), "aliases expand past", id="merge-bomb"),
    ],
)
def test_a_bad_file_gets_a_one_line_cause_that_quotes_nothing(text, message):
    with pytest.raises(LlmtraceError, match=message) as caught:
        load(text.encode())
    assert "hunter2" not in str(caught.value) and "\n" not in str(caught.value)


def test_damaged_files_raise_only_our_error():
    rng, refused = random.Random(3), 0
    for document in documents(600):
        data = bytearray(dump(document))
        data[rng.randrange(len(data))] = rng.choice(b"\xff\0\n\t:[{&*!\"'\\%")
        try:
            load(bytes(data))
        except LlmtraceError:
            refused += 1
    assert refused > 100


def test_nothing_is_written_that_could_not_be_loaded(monkeypatch):
    def nested(depth):
        return {"k": json.loads("[" * (depth - 1) + "]" * (depth - 1))}

    assert load(dump(nested(yaml_text.MAX_DEPTH))) == nested(yaml_text.MAX_DEPTH)
    with pytest.raises(LlmtraceError, match="nested deeper"):
        dump(nested(yaml_text.MAX_DEPTH + 1))
    monkeypatch.setattr(yaml_text, "MAX_BYTES", 10)
    with pytest.raises(LlmtraceError, match="larger than"):
        dump({"k": "more than ten bytes"})
    with pytest.raises(LlmtraceError, match="larger than"):
        load(b"k: more than ten bytes")
