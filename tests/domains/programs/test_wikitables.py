import pytest

import hgail
from hgail.domains.programs.environment import Programs
from hgail.domains.programs.wikitables import read_questions, read_split, read_table

HEADER = "id\tutterance\tcontext\ttargetValue\n"


def write(folder, file, tables):
    (folder / "csv").mkdir(exist_ok=True)
    (folder / file).parent.mkdir(exist_ok=True)
    for table in tables:
        (folder / "csv" / f"{table}.csv").write_text(f'"Name"\n"{table}"\n')
    lines = [f"q\twho?\tcsv/{table}.csv\t{table}\n" for table in tables]
    (folder / file).write_text(HEADER + "".join(lines))


@pytest.mark.parametrize(
    "text",
    [
        '"Song","Sold"\n"\\"Up\\"\nlive","1,200"\n',
        '\ufeffSong,Sold\r\n"""Up""\r\nlive", "1,200"\r\n,\r\n\r\n',
        'Song;Sold\n"""Up""\nlive";1,200',
        '"Song"\t"Sold"\n"""Up""\nlive"\t"1,200"\n',
    ],
)
def test_a_table_is_read_however_it_was_saved(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    song, sold = read_table(tmp_path / "t.csv").columns
    assert (song.name, song.texts, sold.keys) == ("Song", ['"Up"\nlive'], [1200])


def test_questions_have_escapes_and_lists_and_no_quoting(tmp_path):
    write(tmp_path, "q.tsv", "a")
    (tmp_path / "q.tsv").write_text(HEADER + 'q\t"up" by?\tcsv/a.csv\tx\\py|a\\nb|c\\\\n\n')
    ((_, question),) = read_questions(tmp_path / "q.tsv")
    assert (question.text, question.answer) == ('"up" by?', ("x|y", "a\nb", "c\\n"))


def test_the_full_layout_has_a_test_of_its_own(tmp_path):
    write(tmp_path, "data/training.tsv", "abc")
    write(tmp_path, "data/pristine-unseen-tables.tsv", "de")
    answers = {s: [q.answer[0] for q in read_split(tmp_path, s)] for s in ("train", "test", "all")}
    assert answers == {"train": list("abc"), "test": list("de"), "all": list("abcde")}


def test_otherwise_a_third_is_held_out_with_its_tables(tmp_path):
    write(tmp_path, "training.tsv", "abcdefabcdef")
    train, test = ([q.answer for q in read_split(tmp_path, s)] for s in ("train", "test"))
    assert (len(train), len(test)) == (8, 4) and not set(train) & set(test)


@pytest.mark.parametrize(
    "file, text, message",
    [
        ("training.tsv", "utterance,context,targetValue\n", "with tabs"),
        ("training.tsv", HEADER + "\nq\twho?\tcsv/a.csv\n", "Line 3 .* must fill"),
        ("training.tsv", HEADER + "q\twho?\tcsv/z.csv\tz\n", "Line 2 .*z.csv"),
        ("training.tsv", HEADER + "q\twho?\tcsv/a.csv\ta\n", "too few tables"),
        ("csv/b.csv", "A title\nx,y\n1,2\n", "b.csv .* must name every column"),
        ("csv/b.csv", "x\n" + "1\n" * 2001, "2,001 rows"),
    ],
    ids=range(6),
)
def test_broken_data_is_refused_at_once(tmp_path, file, text, message):
    write(tmp_path, "training.tsv", "abc")
    (tmp_path / file).write_text(text)
    with pytest.raises(hgail.InputError, match=message):
        Programs(str(tmp_path))


def test_the_public_sample(data):
    questions = read_split(data / "wikitablequestions", "all")
    tables = {id(question.table): question.table for question in questions}.values()
    assert (len(questions), len(tables), sum(len(t.rows) for t in tables)) == (300, 263, 6330)
    assert sum(len(question.answer) > 1 for question in questions) == 12
    env = Programs(str(data / "wikitablequestions"), "all")
    program = '(filter_eq all_rows "USL A-League" League) (argmax v0 Year) (hop v1 Year)'
    assert env.trajectory(program, 0).rewards[-1] == 1
