import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

import hgail
from hgail.domains.programs.generated import TEMPLATES, generate
from hgail.domains.programs.interpreter import Draft, interpret
from hgail.domains.programs.operators import OPERATORS
from hgail.domains.programs.questions import Question
from hgail.domains.programs.search import programs_of, search, sketches
from hgail.domains.programs.tables import Column, Table
from hgail.domains.programs.values import is_correct, value_of

ANYTHING = "otters or wasps, malaga, herons, lyon, 30 points, in may 1990 and 1990?"


@pytest.mark.parametrize(
    "text, number",
    [
        ("12,467", 12467),
        ("1 234 567", 1234567),
        ("3,5", 3.5),
        ("−4.25 °C", -4.25),
        ("$1,000.50", 1000.5),
        (".312", 0.312),
        ("4th, Western", 4),
        ("W 21–14", 21),
        ("F-16", 16),
        ("1:02:03.5", 3723.5),
        ("6 March 1985", None),
        ("01/02/2024", None),
        ("n/a", None),
    ],
)
def test_a_cell_gives_its_first_number(text, number):
    assert value_of(text).number == number


@pytest.mark.parametrize(
    "texts, plain",
    [
        (["01/02/2024", "13/02/2024"], ["1 Feb 2024", "13 Feb 2024"]),
        (["1/2/2024", "2/13/2024"], ["2 Jan 2024", "13 Feb 2024"]),
        (["01/02/2024", "02/03/2024"], ["open", "open"]),
        (["1.234", "1 200,5"], ["1234", "1200.5"]),
        (["1.234", "2.5", "#DIV/0!"], ["1.234", "2.5", ""]),
    ],
)
def test_a_column_settles_what_one_cell_leaves_open(texts, plain):
    assert Column("", texts).keys == Column("", plain).keys


def test_dates_agree_however_they_are_written_and_lie_within_their_month_and_year():
    days = {value_of(text).date for text in ("6 March 1985", "Mar. 6th, 1985", "1985-03-06")}
    ((day, _),) = days
    month, year = value_of("March 1985").date, value_of("1985").date
    assert year[0] < month[0] < day < month[1] < year[1] < value_of("1 January 1986").date[0]


@pytest.mark.parametrize(
    "result, answer, right",
    [
        (12467.0, ["12,467"], True),
        (17.0, ["17 years"], True),
        (17.0, ["17", "18"], False),
        (1999.0, ["1999-2000"], False),
        (("Indonesia (INA)",), ["indonesia"], True),
        (('"Málaga"[2]',), ["Malaga"], True),
        (("b", "a"), ["A", "B"], True),
        (("a", "b"), ["a"], False),
        (("a",), ["a", "b"], False),
        (("2012-02-28",), ["28 February 2012"], True),
        (("28 February 2012",), ["2012"], False),
        (("5 km",), ["5 miles"], False),
    ],
)
def test_when_an_answer_is_right(result, answer, right):
    assert is_correct(result, tuple(answer)) == right


def test_a_question_offers_its_phrases_numbers_and_dates(ask):
    question = ask("Did the Red Otters or Malaga have the three points of a city in May 1990?")
    names = [constant.name for constant in question.constants]
    assert names == [
        *("red otters", "otters", "malaga", "3", "may 1990"),
        *("red otters or malaga", "otters or malaga"),
    ]
    assert [list(mention.place) for mention in question.mentions] == [[], [12], [9], []]


@pytest.mark.parametrize(
    "program, result",
    [
        ("(count all_rows)", 5),
        ("(sum all_rows points)", 1267.5),
        ("(average all_rows points)", 1267.5 / 4),
        ("(mode all_rows city)", ("Lyon",)),
        ("(filter_eq all_rows otters team) (hop v0 city)", ("Bern",)),
        ("(filter_eq all_rows malaga team) (hop v0 points)", ("1,200",)),
        ('(filter_eq all_rows "otters or wasps" team) (hop v0 city)', ("Bern", "Oslo")),
        ("(filter_eq all_rows 1990 founded) (hop v0 city)", ("Lyon", "Oslo")),
        ("(filter_ne all_rows lyon city) (count v0)", 2),
        ("(filter_gt all_rows 30 points) (count v0)", 1),
        ("(filter_ge all_rows 30 points) (count v0)", 3),
        ("(filter_lt all_rows 30 points) (hop v0 team)", ("Red Otters",)),
        ("(filter_le all_rows 30 points) (sum v0 points)", 67.5),
        ('(filter_gt all_rows "May 1990" founded) (hop v0 team)', ("Red Otters", "Wasps")),
        ("(filter_gt all_rows 1990 founded) (hop v0 team)", ("Red Otters",)),
        ("(argmax all_rows points) (hop v0 team)", ("Málaga CF",)),
        ("(argmin all_rows founded) (hop v0 team)", ("Herons",)),
        ("(filter_ne all_rows lyon city) (last v0) (hop v1 team)", ("Wasps",)),
        ("(filter_ne all_rows lyon city) (first v0) (hop v1 team)", ("Otters",)),
        ("(filter_eq all_rows wasps team) (next v0) (hop v1 team)", ("Herons",)),
        ("(filter_eq all_rows wasps team) (previous v0) (hop v1 team)", ("Red Otters",)),
        ("(filter_eq all_rows wasps team) (same v0 points) (hop v1 team)", ("Otters",)),
        ("(argmin all_rows points) (first all_rows) (diff v0 v1 points)", 1192.5),
        ("(last all_rows) (first all_rows) (diff v0 v1 founded)", 20),
    ],
)
def test_each_operator_gives_what_was_worked_out_by_hand(ask, program, result):
    draft = interpret(program, ask(ANYTHING))
    assert draft.result == result
    assert interpret(str(draft), draft.question) == draft


@pytest.mark.parametrize(
    "program, message",
    [
        ("(sum all_rows team)", 'Token 4 of the program, team, .* Allowed there: "Points"$'),
        ("(filter_eq all_rows paris city) (count v0)", "Token 4 of the program, paris"),
        ("(last all_rows) (next v0) (count v1)", "Token 6 of the program, next"),
        ("(first all_rows) (count all_rows)", "Token 7 of the program, all_rows"),
        ("(first all_rows) (next v0) (next v1) (count v2)", "Token 10 of the program, next"),
        ("(count all_rows points)", r"Token 4 .* Allowed there: \)"),
        ("(count all_rows) (count all_rows)", "Token 5 .* nothing"),
        ("print(1)", "Token 1 of the program, print"),
        ("(first all_rows)", "lacks a statement that gives a result"),
        ("(count all_rows", "lacks a closing bracket"),
    ],
)
def test_a_wrong_program_names_its_first_wrong_token(ask, program, message):
    with pytest.raises(hgail.InputError, match=message):
        interpret(program, ask(ANYTHING))


@given(st.data(), st.integers(0, 200), st.integers(1, 4))
def test_allowed_tokens_always_lead_to_a_result(data, number, most):
    draft = Draft(generate(number, False, 0, 3)[0], most)
    while draft.result is None:
        assert draft.allowed()
        draft = draft.then(data.draw(st.sampled_from(draft.allowed())))
    assert len(draft.statements) <= most and not draft.allowed()


def test_the_masks_and_the_sketches_hold_the_same_programs(ask):
    def walk(draft):
        following = [draft.then(token) for token in draft.allowed()]
        assert following or draft.result is not None
        return [draft.tokens] if not following else itertools.chain(*map(walk, following))

    start = Draft(ask("is oslo above 7.5?"))
    listed = [draft.tokens for sketch in sketches(3) for draft in programs_of([start], sketch)]
    assert sorted(walk(start)) == sorted(listed) and len(listed) > 500


def test_the_search_keeps_the_right_programs_within_its_bounds(ask):
    start = Draft(ask("which city has the wasps?", "Oslo"), 2)
    lookup = interpret("(filter_eq all_rows wasps team) (hop v0 city)", start.question, 2)
    assert list(search(start, sketches(2))) == [lookup]
    assert list(search(start, [lookup.sketch], max_hypotheses=2)) == [lookup]
    assert not list(search(start, [lookup.sketch], max_hypotheses=1))  # That hops to the team.
    assert not list(search(start, itertools.repeat(lookup.sketch), max_seconds=0))


def test_the_templates_cover_the_language_and_test_tables_share_no_word_with_the_others():
    words, drafts = {False: set(), True: set()}, []
    for number, held_out in itertools.product(range(2 * len(TEMPLATES)), words):
        question, program = generate(number, held_out, 0, 3)
        drafts.append(interpret(program, question))
        assert is_correct(drafts[-1].result, question.answer)
        for column in question.table.columns:
            texts = [column.name, *(column.texts if column.kind == "text" else ())]
            words[held_out].update(" ".join(texts).split())
    assert not words[False] & words[True]
    assert {op for draft in drafts for op in draft.sketch} == set(range(len(OPERATORS)))
    assert 3 * sum(len(draft.sketch) == 3 for draft in drafts) == len(drafts)


def test_repeated_and_missing_names_of_columns_are_told_apart():
    question = Question("what?", Table(["Score", "score", "", "%", "#"], [list("abcde")]))
    results = [interpret(str(d), question).result for d in programs_of([Draft(question)], (13,))]
    assert results == [(letter,) for letter in "abcde"]
