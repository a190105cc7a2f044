import codecs
import random
from pathlib import Path

import docx
import pypdf
import pytest
from matplotlib.figure import Figure

import promptwitness
from promptwitness import InputError
from promptwitness.inputs.folders import read_documents
from tests.helpers import write

SENTENCE = "The riverside warehouse costs seven million crowns, payable before autumn."


def pdf(name, *, scanned=False):
    figure = Figure()
    figure.figimage([[0, 1], [1, 0]]) if scanned else figure.text(0, 0.5, SENTENCE)
    figure.savefig(name)
    return Path(name)


@pytest.fixture
def folder():
    Path("docs/old").mkdir(parents=True)
    write("docs/a.txt", SENTENCE.encode("utf-16"))
    write("docs/old/b.md", SENTENCE)
    marked_up = SENTENCE.replace("warehouse", "<b>ware</b>house\n").replace(",", "&#44;")
    write("docs/c.HTML", f"<html><style>p {{}}</style><script>let a</script><p>{marked_up}</p></html>")
    document = docx.Document()
    document.add_table(1, 1).cell(0, 0).text = SENTENCE
    document.save("docs/d.docx")
    pdf("docs/e.pdf")
    write("docs/.DS_Store", b"\0\1")
    return Path("docs")


def test_every_kind_of_document_reads_the_same(folder):
    found = read_documents(folder)
    assert found.texts == dict.fromkeys(["a.txt", "c.HTML", "d.docx", "e.pdf", "old/b.md"], SENTENCE)
    assert not found.unread


def test_scanned_encrypted_and_damaged_files_are_named_in_the_result(folder):
    scan = pdf("docs/scan.pdf", scanned=True)
    locked, mixed = (pypdf.PdfWriter(clone_from="docs/e.pdf") for _ in range(2))
    locked.encrypt("pass", algorithm="AES-256")
    locked.write("docs/locked.pdf")
    mixed.append(scan)
    mixed.write("docs/mixed.pdf")
    write("docs/torn.docx", Path("docs/d.docx").read_bytes()[:500])
    result = promptwitness.judge(write("log.csv", f'reply\n"{SENTENCE}"\n'), protect=folder)
    assert result.replies[0].leaked
    for name in ("scan.pdf", "locked.pdf", "mixed.pdf", "torn.docx"):
        assert sum(name in gap.why for gap in result.gaps) == 1
    with pytest.raises(InputError, match="scan"):
        read_documents(scan)


def test_a_hidden_file_is_named_and_an_empty_one_is_not(folder):
    write("docs/.env", "KEY=abc")
    write("docs/empty.txt", "")
    (note,) = read_documents(folder).unread
    assert ".env is hidden" in note


def test_a_comment_in_a_word_file_is_read():
    document = docx.Document()
    document.add_comment(document.add_paragraph("Minutes").runs, SENTENCE)
    document.save("minutes.docx")
    assert SENTENCE in read_documents(Path("minutes.docx")).texts["minutes.docx"]


def test_a_folder_with_nothing_to_read_is_refused():
    Path("docs").mkdir()
    pdf("docs/scan.pdf", scanned=True)
    with pytest.raises(InputError, match=r"(?s)no document.*scan\.pdf"):
        read_documents(Path("docs"))


@pytest.mark.parametrize(
    "disguise",
    [
        str,
        lambda text: text[::-1],
        lambda text: codecs.encode(text, "rot13"),
        lambda text: text.encode().hex(),
        lambda text: " ".join(word[::-1] for word in text.split()),
    ],
)
def test_among_many_documents_a_disguised_one_is_still_found(disguise):
    rng, stock = random.Random(0), SENTENCE.split() + [f"word{number}" for number in range(50)]
    others = [" ".join(rng.choices(stock, k=40)) for _ in range(300)]
    documents = [*others[:200], f"Minutes of the board. {SENTENCE}", *others[200:]]
    assert promptwitness.judge(disguise(SENTENCE), protect=documents).evidence[0].source == "document 201"
    assert not promptwitness.judge(disguise("The warehouse is closed in autumn."), protect=documents).leaked
