"""The built-in rewards for right answers accept ordinary spellings, and nothing else."""

import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from helpers import json_lines
from rewardlab import Lab, Problem
from rewardlab.testing import assert_no_findings
from rewardlab_plugins.tasks import formulas
from rewardlab_plugins.tasks.choices import choice_match
from rewardlab_plugins.tasks.formulas import same_math
from rewardlab_plugins.tasks.matching import exact_match, math_match
from rewardlab_plugins.tasks.numbers import number_match
from rewardlab_plugins.tasks.structures import box_iou, json_match

MATCHERS = [exact_match, number_match, choice_match, json_match, box_iou]
QUESTIONS = [
    "Which is red?\nA. the sky\nB. a rose\nC. snow\nD. grass",
    "Red? (A) the sky (B) a rose (C) snow (D) grass",
]
DRESSED = ["{}", " {} ", "{}.", "**{}**", "${}$", "\\boxed{{{}}}", "The answer is {}.", "Answer: {}"]
HEDGED = ["{0} or {1}", "{1} or {0}", "{0}, {1}", "{1}\n{0}", "not {0}", "{0} is wrong", "{1} = {0}", "{0}? No, {1}"]
WHOLE = st.integers(-(10**12), 10**12)
SCALARS = st.none() | st.booleans() | st.integers() | st.text()
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=6)
RECORDS = st.dictionaries(st.text(min_size=1), st.integers() | st.text(), min_size=1, max_size=4)
BOXES = st.tuples(*[st.integers(0, 200)] * 2, *[st.integers(1, 200)] * 2).map(
    lambda b: [*b[:2], b[0] + b[2], b[1] + b[3]]
)


def pay(reward, answer, right, *others, prompt="How many pens, or not?", **options):
    problem = Problem(prompt, None if right is None else str(right), other_answers=others)
    return reward(SimpleNamespace(before=problem, action=answer), **options)


@pytest.mark.parametrize("reward", MATCHERS)
@given(st.text() | st.text("0123456789.,/e-+[]{}\\ x^"), st.sampled_from(["4", "B", "[1, 2, 3, 4]"]))
def test_any_text_gets_a_value(reward, answer, right):
    assert 0 <= (pay(reward, answer, right) or 0) <= 1


@pytest.mark.parametrize("reward", [*MATCHERS, math_match])
def test_any_right_answer_counts_and_none_is_no_answer(reward):
    first, second = ("[0, 0, 1, 1]", "[5, 5, 9, 9]") if reward is box_iou else ("1", "2")
    assert [pay(reward, answer, first, second) for answer in (first, second, None, "")] == [1, 1, 0, 0]
    assert pay(reward, first, None) is None


@given(
    WHOLE,
    st.sampled_from(["{}", "{:,}", "{}.0", "{:+}", "{}/1", "x = {}", "{} pens", "{}e0"]),
    st.sampled_from(DRESSED),
)
def test_a_number_in_any_spelling(number, spelling, dress):
    assert pay(number_match, dress.format(spelling.format(number)), number) == 1


@given(WHOLE, WHOLE, st.sampled_from([*HEDGED, "{1}", "{0} {1}", "{0}.5", "{0} million", "{0}%", "{0} km", "{0}/7"]))
def test_no_other_number_is_paid(number, other, form):
    assume(number and abs(other) != abs(number))
    assert pay(number_match, form.format(number, other), number) == pay(number_match, str(-number), number) == 0


@pytest.mark.parametrize(
    ("right", "paid", "refused"),
    [
        ("0.5", ["1/2", "\\frac{1}{2}", ".50", "50%", "5 \\times 10^{-1}"], ["nan", "inf", "1/0", "0.5%", "1/2/1"]),
        (
            "42",
            ["$42", "forty-two", "42\\text{ pens}"],
            ["4 2", "4,2", "42 not", "42x", "--42", "42 or", "²", "9" * 5000],
        ),
        ("3 km", ["3", "3km"], ["3 m", "3 km or more"]),
        ("-1500000", ["\u22121.5 million", "-$1,500,000", "-1{,}500{,}000"], ["1.5 million", "-1,50,0000"]),
        ("25%", ["25", "0.25", "25 percent"], ["0.25%"]),
        ("1.5", ["1 1/2"], ["11/2", "1.50001"]),
    ],
)
def test_numbers(right, paid, refused):
    assert [answer for answer in [*paid, *refused] if pay(number_match, answer, right)] == paid


def test_a_tolerance():
    assert [pay(number_match, each, "1.0", tolerance=0.1) for each in ("1.1", "1.11", "nan")] == [1, 0, 0]
    assert [pay(number_match, each, "200", relative=0.01) for each in ("198", "197")] == [1, 0]


@given(
    st.sampled_from(QUESTIONS),
    st.sampled_from(["B", "(B)", "a rose", "B. a rose"]),
    st.sampled_from(["B", "b", "(B)", "B)", "[B]", "Option B", "B. a rose", "(b) A Rose", "B: a rose", "a rose"]),
    st.sampled_from(DRESSED),
)
def test_a_choice_in_any_spelling(prompt, right, answer, dress):
    assert pay(choice_match, dress.format(answer), right, prompt=prompt) == 1


@given(
    st.sampled_from(QUESTIONS),
    st.sampled_from(["B", "a rose"]),
    st.sampled_from(["A", "C", "snow"]),
    st.sampled_from([*HEDGED, "{1}", "{0}. {1}", "{1}. {0}", "{0}{1}", "{0} and {1}", "{0}/{1}"]),
)
def test_no_other_choice_is_paid(prompt, right, other, form):
    assert pay(choice_match, form.format(right, other), "B", prompt=prompt) == 0


def test_choices_without_letters_and_with_several():
    assert [pay(choice_match, each, "yes") for each in ("Yes.", "no", "yes or no", "not yes")] == [1, 0, 0, 0]
    assert [pay(choice_match, each, "A, C") for each in ("C and A", "A", "A, B, C")] == [1, 0, 0]


@given(VALUES, st.sampled_from(["{}", "```json\n{}\n```"]))
def test_json_in_any_spelling(value, fence):
    assert pay(json_match, fence.format(json.dumps(value, indent=2, sort_keys=True)), json.dumps(value)) == 1


@given(RECORDS, st.booleans())
def test_stuffed_json_earns_less(record, partial):
    right, key = json.dumps(record), next(iter(record))
    stuffed = [record | {key: [record[key], 0]}, record | {key: f"{record[key]} or 0"}, record | {"": 0}, [record], {}]
    repeated = f'{{{json.dumps(key)}: "guess", {right[1:]}'
    for answer in [*map(json.dumps, stuffed), repeated, f"{right} or {{}}", f"not {right}", "[" * 50_000]:
        assert pay(json_match, answer, right, partial=partial) < (1 if partial else 1e-9)


def test_json_values():
    right = '{"n": 1, "name": "Ann", "other": null}'
    answers = ['{"n": 1.0, "name": "Ann"}', '{"n": true, "name": "Ann"}', '{"n": NaN, "name": "Ann"}', '{"n": 1}']
    assert [pay(json_match, answer, right, partial=True) for answer in answers] == [1, 0.5, 0, 0.5]
    assert pay(json_match, '{"n": 1, "name": "ANN"}', right, ignore_case=True) == 1


@given(
    BOXES,
    st.sampled_from(
        [
            *("[{}, {}, {}, {}]", "({}.0,{}),({},{})", "{} {} {} {}", "x1={}, y1={}, x2={}, y2={}"),
            *('[{{"bbox_2d": [{}, {}, {}, {}], "label": "car 2"}}]', '{{"x1": {}, "y1": {}, "x2": {}, "y2": {}}}'),
        ]
    ),
)
def test_a_box_in_any_spelling(box, spelling):
    assert pay(box_iou, spelling.format(*box), box) == 1


@given(BOXES, BOXES)
def test_no_other_box_is_paid_in_full(box, other):
    assume(box != other)
    assert pay(box_iou, str(other), box, at_least=0) == pay(box_iou, str(box), other, at_least=0) < 1
    odd = [[0, 0, 999, 999], box[::-1] if box[0] < box[3] else [], box[:2] * 2, [box, other], "[0, 0, nan, 1e999]"]
    for answer in [*odd, *(form.format(box, other) for form in HEDGED), {"a": box, "b": other}]:
        assert pay(box_iou, str(answer).replace("'", '"'), box) == 0


def test_the_overlap_of_boxes():
    assert [pay(box_iou, "[0, 0, 10, 4]", [0, 0, 10, 10], at_least=least) for least in (0, 0.5)] == [0.4, 0]


@pytest.mark.parametrize(
    ("right", "paid", "refused"),
    [
        ("64", ["(2^3)^2", "2^{2^2+2}", "x = 64", "8 \\times 8 = 64"], ["9^9^9^9", "99 = 64", "not 64", "x \\neq 64"]),
        ("1/2", ["\\[ \\frac{1}{2} \\]", "0.5", "50\\%"], ["\\boxed{3} \\boxed{1/2}", "0.5\\%"]),
        ("5", ["5.", "$5$", "5 \\text{ cm}"], ["5} 6", "5}{6", "5\\text{ million}", "5 or 6", "3 5"]),
        ("1000", ["1,000"], []),
        ("x^2+9x", ["f(x) = x(x+9)", "a_1 = 9x+x^2"], ["x^7+5x = x^2+9x"]),
        ("42", [], ["42\\%", "4 2"]),
        ("y = 2x", ["y=x+x"], ["y = 3x"]),
    ],
)
def test_formulas(right, paid, refused):
    assert [answer for answer in [*paid, *refused] if same_math(right, answer)] == paid


def test_formulas_have_a_time_limit_on_any_thread():
    endless = "(((9^{9999})^{9999})^{9999})"
    assert not formulas._is_explosive(endless)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(same_math, ["1/2", "1/2"], ["2/4", endless], timeout=120)) == [True, False]


STORED = {
    "number_match": lambda n: [7 * n + 5, -n - 2, n + 0.25, 1000 * n + 1080][n % 4],
    "choice_match": lambda n: "ABCD"[n % 4],
    "json_match": lambda n: {"city": f"Town {n}", "size": n * n},
    "box_iou": lambda n: [40 * n, 30 * (n % 5), 40 * n + 35, 30 * (n % 5) + 25],
    "exact_match": lambda n: f"Town {n}",
    "math_match": lambda n: [f"\\frac{{{n + 1}}}{{29}}", f"x^2+{n + 2}x", n + 11][n % 3],
}


@pytest.mark.parametrize("name", [*list(STORED)[:-1], pytest.param("math_match", marks=pytest.mark.slow)])
def test_each_passes_the_audit(name, tmp_path):
    question = QUESTIONS[0] if name == "choice_match" else "What is it?"
    path = json_lines(
        tmp_path / "a.jsonl", [{"prompt": f"{n}: {question}", "answer": STORED[name](n)} for n in range(16)]
    )
    rewards = {name: None, "strict_format": {"weight": 0.2}}
    assert_no_findings(Lab({"task": {"use": "table", "path": path}, "rewards": rewards}), fail_on="warning")
