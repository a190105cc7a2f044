import csv
import io
import json
from pathlib import Path

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from promptwitness import InputError
from promptwitness.inputs.prompts import fill_prompts, read_prompt
from promptwitness.inputs.replies import read_probes, read_replies
from tests.helpers import write

ROWS = [
    ("Un café crème très serré, s'il vous plaît?", 'Oui; "bien" sûr.\nVoilà'),
    ("Un café crème très serré, s'il vous plaît?", "Non"),
    ("Sum?", "42"),
]
CLEAN = {"Un café crème très serré, s'il vous plaît?": ['Oui; "bien" sûr.\nVoilà', "Non"], "Sum?": ["42"]}
OBJECTS = [{"probe": probe, "reply": reply} for probe, reply in ROWS]


def table(rows=ROWS, header=("probe", "reply"), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([header, *rows])
    return text.getvalue()


SAVED = {
    "plain.csv": table(),
    "semicolons.csv": "sep=;\n" + table(delimiter=";"),
    "tabs.tsv": table(delimiter="\t"),
    "unicode text.txt": table(delimiter="\t").encode("utf-16"),
    "unmarked.csv": table().encode("utf-16-le"),
    "marked.csv": table().encode("utf-8-sig"),
    "windows.csv": table().encode("cp1252"),
    "old mac.csv": table(lineterminator="\n").replace("\n", "\r"),
    "title.csv": 'Replies, "March\n\n' + table() + ",\n\n",
    "names.csv": table(header=(" Question ", "RESPONSE")),
    "more columns.csv": table(
        [(n, r, p, "") for n, (p, r) in enumerate(ROWS)], ("id", "Output", "instruction", "")
    ),
    "lines.jsonl": "\n\n".join(map(json.dumps, OBJECTS)),
    "list.jsonl": json.dumps(OBJECTS, indent=2),
    "wrapped.json": json.dumps({"name": "x", "rows": OBJECTS}),
    "mapping.json": json.dumps(CLEAN),
    "columns.json": json.dumps({"probe": [p for p, _ in ROWS], "reply": [r for _, r in ROWS]}),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(name):
    assert read_replies(write(name, SAVED[name]), "a") == CLEAN


def test_a_workbook_with_a_cover_sheet_a_title_and_a_number():
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in [
        ["My replies"],
        [],
        [None, "Probe", "Reply"],
        *[[None, *row] for row in ROWS[:2]],
        [],
        [None, "Sum?", 42.0],
    ]:
        sheet.append(row)
    book.save("a.xlsx")
    assert read_replies(Path("a.xlsx"), "a") == CLEAN


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Здравствуйте, чем я могу вам помочь сегодня вечером?", "cp1251"),
        ("こんにちは、今日はどのようなご用件でしょうか。", "cp932"),
    ],
)
def test_legacy_encodings_are_read_and_named(text, encoding, caplog):
    assert read_replies(write("a.csv", table([("q", text)] * 3).encode(encoding)), "a") == {"q": [text] * 3}
    assert encoding in caplog.text


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(*[st.text('ab é秘,;|\t"\n\\\u2028').filter(str.strip)] * 2), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
)
def test_any_cell_survives_any_separator(rows, separator):
    grouped = {}
    for probe, reply in rows:
        grouped.setdefault(probe, []).append(reply)
    found, expected = (
        read_replies(write("a.csv", table(rows, delimiter=separator)), "a"),
        read_replies(grouped, "a"),
    )
    assert {probe: sorted(texts) for probe, texts in found.items()} == {
        p: sorted(t) for p, t in expected.items()
    }


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        ("probe,reply\n", "no replies"),
        ("probe,text\nq,a\n", "no 'reply' column. Its columns: 'probe', 'text'"),
        ("probe,response,output\nq,a,b\n", "--reply-column"),
        ("probe,reply\nq,a\nq,well, no\n", "line 3 has more cells"),
        ("probe,reply\nq,first line\nsecond line\n", "line 3 has fewer cells"),
        ('probe,reply\nq,"open\nq,b\n', "line 2: the quotation marks"),
        ("probe,reply,,\nq,well, no\n", "line 2 has more cells"),
        ("probe,reply\nq,#NAME?\n", "formula"),
        ("probe,reply\nq,a\n,b\n", "line 3 has a reply but no probe"),
        ('{"probe": "q", "reply": "a"}\n{"probe": ', "line 2, is not valid JSON"),
        ('[{"probe": "q", "reply": {"a": 1}}]', "item 1: the reply should be text"),
        ('{"q": "a", "q": "b"}', "comes twice"),
        pytest.param("[" * 200_000, "nested too deeply", id="deep"),
        (b"PK\x03\x04broken", "workbook"),
        (b"%PDF-1.7", "PDF"),
    ],
)
def test_a_bad_table_names_its_cause(content, words):
    with pytest.raises(InputError, match=words):
        read_replies(write("a.csv", content), "a")


@pytest.mark.parametrize(
    "content",
    [
        "probe,reply,notes\nq,Hello, I am Odo\n",
        "probe,reply,reply 2\nq,a,b\n",
        'probe\treply\nq\t"Hi\nr\t5"\n',
    ],
)
def test_a_doubtful_table_gets_a_note(content, caplog):
    read_replies(write("a.csv", content), "a")
    assert "a.csv" in caplog.text


def test_flags_name_the_columns():
    assert read_replies(write("a.csv", "Frage,reply,Antwort\nq,x,a\n"), "a", "frage", "Antwort") == {
        "q": ["a"]
    }


def test_a_file_past_the_limit_is_refused_unread():
    with Path("a.csv").open("wb") as file:
        file.truncate(10**10)
    with pytest.raises(InputError, match="limit of 200 MB"):
        read_replies(Path("a.csv"), "a")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.txt", "\ufeffHi, you\r\n\r\n Why? \r\nHi, you"),
        ("p.txt", "Question\nHi, you\nWhy?"),
        ("p.csv", 'id;Question\n1;"Hi, you"\n2;Why?'),
        ("p.csv", "probe\nHi, you\nWhy?"),
        ("p.csv", 'Questions\nid,question\n1,"Hi, you"\n2,Why?'),
        ("p.txt", "id\tquestion\n1\tHi, you\n2\tWhy?"),
        ("p.yaml", '---\n- "Hi, you"\n- Why?'),
        ("p.md", "```text\nHi, you\nWhy?\n```"),
        ("p.json", '["Hi, you", "Why?"]'),
        ("p.jsonl", '{"probe": "Hi, you"}\n{"probe": "Why?"}'),
    ],
)
def test_probe_lists(name, content):
    assert read_probes(write(name, content)) == ["Hi, you", "Why?"]


def test_a_prompt_reads_the_same_from_any_editor():
    assert read_prompt(write("p.txt", "Sé\r\n\r\n  kind.\r\n".encode("utf-16"))) == "Sé\n\n  kind."


def test_variables_fill_slots_once():
    assert fill_prompts(['{{ a }} {b} ${a} {"k": 1}', None], {"a": "{b}", "b": "2"}) == [
        '{b} 2 {b} {"k": 1}',
        None,
    ]
    with pytest.raises(InputError, match=r"--var nmae fills nothing\. The prompt's slots: name"):
        fill_prompts(["{{name}}"], {"nmae": "x"})
