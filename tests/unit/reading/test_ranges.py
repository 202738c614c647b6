"""A file read as byte ranges by a library gives what reading it line by line gives."""

from tests.unit.reading.files import read


def test_a_separator_of_several_signs(bench):
    text = 'id::title\n1::"Up::Down"\n2::Heat: Part 2\n'
    assert read(bench, text, delimiter="::")["title"] == ["Up::Down", "Heat: Part 2"]
    assert read(bench, text.replace('"Up::Down"', "Up"), delimiter="::")["title"] == ["Up", "Heat: Part 2"]
