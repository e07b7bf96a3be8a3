import pytest
from hypothesis import given
from hypothesis import strategies as st

from gradebox_worker.answer import answer_start, extract_program, is_truncated


@pytest.mark.parametrize(
    ("response", "thinking", "answer"),
    [
        ("a", "auto", "a"),
        ("a", "required", None),
        ("<think>a", "auto", None),
        ("a</think>b", "required", "b"),
        ("<think>a</think>b</think>c", "auto", "b</think>c"),
        ("a</think>b<think>c", "auto", "b<think>c"),
    ],
)
def test_answer(response, thinking, answer):
    start = answer_start(response, thinking)
    assert (None if start is None else response[start:]) == answer


@pytest.mark.parametrize(
    ("finish_reason", "truncated", "closed", "result"),
    [
        ("length", None, True, True),
        ("length", False, True, True),
        (" LENGTH", None, True, True),
        ("stop", True, True, True),
        (None, None, False, True),
        ("stop", None, False, False),
        (None, False, False, False),
        (None, None, True, False),
    ],
)
def test_truncation(finish_reason, truncated, closed, result):
    assert is_truncated(finish_reason, truncated, closed) is result


@pytest.mark.parametrize(
    ("answer", "source"),
    [
        ("```PYTHON3\na\n```", "a"),
        ("``` python title='x' \na\n```", "a"),
        ("Here: ```python\na\n```", "a"),
        ("```python\na```\nb", "a"),
        ("```python\na\n```. Done", "a"),
        ("  ```python\n  a\n  ```", "a"),
        ("```python\ns = '```'\n```", "s = '```'"),
        ("````python\ns = '''\n```\n'''\n````", "s = '''\n```\n'''"),
        ("Use ```x``` or ``` marks.\n```py\na\n```", "a"),
        ("I use ``` marks.\n```py\na\n```", "a"),
        ("```cpp\nx\n```\n```\n\n```\n```py\na\n```\n```py\nb", "a\n\nb"),
        ("```python\rs = 1\r```", "s = 1"),
        ("```python\ns = '\u2028\x0c'\n```", "s = '\u2028\x0c'"),
        ("```pycon\n>>> a\n```", None),
        ("```python", None),
        ("def f(): pass", None),
    ],
)
def test_program(answer, source):
    program = extract_program(answer, 0)
    assert (program and program.source) == source


prose = st.text(st.characters(exclude_characters="`\r"))
blocks = st.lists(st.tuples(prose, st.sampled_from(["", "py", "Python", "text", "c++"]), prose), max_size=4)


@given(blocks, st.sampled_from(["\n", "\r\n"]))
def test_exactly_the_python_blocks_come_back(blocks, line_end):
    answer = "".join(f"{before}\n```{label}\n{code}\n```\n" for before, label, code in blocks)
    wanted = [code.strip() for _, label, code in blocks if label not in ("text", "c++") and code.strip()]
    program = extract_program(answer.replace("\n", line_end), 0)
    assert (program.source if program else "") == "\n\n".join(wanted)


@given(
    st.lists(st.sampled_from(["```", "`", "python", "\n", "\r\n", " ", "x", "y", "</think>", "\ud800"])).map(
        "".join
    )
)
def test_every_program_line_is_where_it_is_said_to_be(response):
    program = extract_program(response, answer_start(response, "auto"))
    lines = response.replace("\r\n", "\n").split("\n")
    for number, line in enumerate(program.source.split("\n") if program else [], 1):
        assert not line or line in lines[program.response_line(number) - 1]
