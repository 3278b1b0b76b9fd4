import re


def test_every_test_that_the_table_of_failures_names_exists(pytestconfig):
    root = pytestconfig.rootpath
    table = (root / "docs" / "failures.md").read_text()
    named = re.findall(r"\[`(test_\w+)`\]\(\.\./([\w/.]+)\)", table)
    assert len(named) == table.count("`test_") > 40
    assert [name for name, path in named if f"def {name}(" not in (root / path).read_text()] == []
