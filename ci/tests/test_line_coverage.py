import pytest
from line_coverage import main

SOURCE = """static int post(int kind);

static int post(int kind)
{
\tif (!buffer)
\t\treturn -ENOMEM;
\tif (kind)
\t\treturn -EINVAL;
\treturn 0;
}

void for_the_kernel(void)
{
\tpost(1);
}
"""
COUNTS = {3: 1, 5: 1, 6: 0, 7: 1, 8: 0, 9: 1, 12: 0, 14: 0}
TARGETS = """
target = [{ name = "acme", files = ["a.c"], percent = 80 }]
[[exclusion]]
reason = "Why"
lines."a.c" = { post = ["if (!buffer) ... return"], for_the_kernel = [] }
"""


@pytest.fixture
def check(tmp_path):
    def run(old="", new=""):
        (tmp_path / "a.c").write_text(SOURCE)
        records = "".join(f"DA:{line},{count}\n" for line, count in COUNTS.items())
        (tmp_path / "lcov.info").write_text(f"SF:{tmp_path}/a.c\n{records}end_of_record\n")
        (tmp_path / "targets.toml").write_text(TARGETS.replace(old, new))
        return main(tmp_path / "lcov.info", True, tmp_path / "targets.toml")

    return run


def test_it_gives_the_share_with_and_without_the_exclusions(check, capsys):
    assert check() == 0
    missed, figures = capsys.readouterr().out.splitlines()
    assert missed == "a.c:8: return -EINVAL;"
    assert "4 of 8 lines (50.0%). Without the 3 that user space cannot reach: 80.0%" in figures


def test_a_missed_target_fails(check):
    assert check("80", "81") == 1


@pytest.mark.parametrize(
    ("old", "new", "mistake"),
    [
        ("if (!buffer) ... return", "return 0", "a.c:9 is excluded, but the run reached it"),
        ("if (!buffer)", "if (gone)", "has no line"),
        ("for_the_kernel", "gone", "has no function gone"),
        ('["a.c"]', '["b.c"]', "does not measure b.c"),
    ],
)
def test_an_outdated_exclusion_is_an_error(check, old, new, mistake):
    with pytest.raises(SystemExit, match=mistake):
        check(old, new)
