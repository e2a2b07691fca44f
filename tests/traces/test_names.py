import random
import re
import unicodedata

import pytest

from pytest_llmtrace.traces.names import NodeStems, node_stems, task_folder

AWKWARD = [
    *[
        "a/b",
        "a:b",
        "a-b",
        "a b",
        "a\\b",
        "../x",
        "x",
        "x.",
        ".x",
        "-x",
        "x ",
        ".",
        "..",
        "x\n",
        "x.yml",
        "x.2",
    ],
    *["GPT", "gpt", "t.t[GPT]", "t.t[gpt]", "T[a.b]", "t[a.b]", "CON", "con", "con.x", "NUL .x", "com¹"],
    *[
        "é",
        "e\u0301",
        "É",
        "ß",
        "ss",
        "ı",
        "i",
        "\ud800",
        "\ud801",
        "\0",
        "查询订单",
        "查询用户",
        "😀",
        "node_1",
    ],
    *["y" * 500, "y" * 501, "长" * 500, "Y" * 200 + ".z", "con" + "." * 200 + "z"],
]


def random_names(count):
    rng = random.Random(5)
    return ["".join(rng.choices([*AWKWARD, *"[].-_"], k=rng.randint(1, 3))) for _ in range(count)]


def assert_distinct_and_portable(names, max_bytes):
    assert len({unicodedata.normalize("NFD", name.upper().casefold()) for name in names}) == len(names)
    for name in names:
        assert 0 < len(name.encode()) <= max_bytes
        assert not re.search(r'[<>:"/\\|?*\x00-\x1f]|^[-. ]|[. ]$', name)
        assert name.split(".")[0].strip().lower() not in ("con", "nul", "com¹")
        assert unicodedata.is_normalized("NFC", name)


@pytest.mark.parametrize("task_id", ["test_sql.TestSql.test_top[case-1]", "job-7", "t.t[0.5-a_b]", "console"])
def test_a_plain_id_is_its_own_folder(task_id):
    assert task_folder(task_id) == task_id


@pytest.mark.parametrize(
    ("task_id", "slug"),
    [
        ("t.TestSql.t[A/b]", "t.TestSql.t[a-b]"),
        ("t.t[查询 订单]", "t.t[查询-订单]"),
        ("../x", "x"),
        ("GPT", "gpt"),
    ],
)
def test_any_other_id_stays_readable(task_id, slug):
    assert re.fullmatch(re.escape(slug) + "-[0-9a-f]{10}", task_folder(task_id))


def test_folder_names_never_change_since_goldens_are_found_by_them():
    assert task_folder("a/b") == "a-b-c14cddc033"


def test_awkward_ids_get_distinct_portable_folders():
    assert_distinct_and_portable([task_folder(task_id) for task_id in ["", *AWKWARD]], 100)


def test_any_folder_is_portable_and_can_be_typed_as_an_id():
    ids = set(random_names(3000))
    folders = {task_folder(task_id) for task_id in ids}
    assert len(folders) == len(ids)
    for folder in folders:
        assert_distinct_and_portable([folder], 100)
        assert task_folder(folder) == folder


@pytest.mark.parametrize(
    ("names", "stems"),
    [
        (["", "sql", "", "sql", "sql"], ["node_1", "sql", "node_2", "sql.2", "sql.3"]),
        (["", "", "Node_1"], ["node_2", "node_3", "Node_1"]),
        (["Triage Agent", "生成 SQL", "v1.2"], ["Triage Agent", "生成 SQL", "v1.2"]),
    ],
)
def test_conversations_are_named_and_numbered(names, stems):
    assert node_stems(names) == stems


def test_which_colliding_name_gets_a_hash_does_not_depend_on_order():
    names = ["GPT", "gpt", "x.2", "x", "x"]
    stems = node_stems(names)
    assert stems[3:] == ["x", "x.2"]
    assert node_stems(["x", "x", "x.2", "gpt", "GPT"]) == [*stems[3:], *reversed(stems[:3])]


def test_any_names_get_distinct_portable_stems_at_once_or_one_by_one():
    rng = random.Random(1)
    pool = ["", "", *AWKWARD, *node_stems(AWKWARD)]
    for names in [AWKWARD * 2, random_names(500), *(rng.choices(pool, k=40) for _ in range(50))]:
        assert_distinct_and_portable(node_stems(names), 104)
        assert_distinct_and_portable(list(map(NodeStems().next, names)), 104)
