import pytest
from findings_page import page_of, read_gaps

from verbs_conform.baseline import gate, reading
from verbs_conform.execution.judge import TEARDOWN
from verbs_conform.findings.reading import read_findings

CATALOGUE = [
    {**TEARDOWN, "id": "a/b/old[rc]", "requirement": "It takes *attr", "tags": ["soak"]},
    {**TEARDOWN, "id": "a/b/always", "requirement": "It lasts"},
]
FILES = {
    "data/rxe.toml": """
[rxe-old]
title = "An old bug"
reason = "Its cause."
fixed_in = "Linux 6.12"
cases = [{ id = "a/b/old[rc]", checks = [{ check = "c", seen = "1" }] }]
""",
    "data/kernel.toml": """
[kernel-lasting]
title = "A lasting bug"
reason = "A neutral reason."
cause_withheld = true
cases = [{ id = "a/b/always", checks = [{ check = "c", seen = "2" }] }]
""",
    "not_run.toml": "# no gaps",
    "lab.toml": """
format = 1
shipped_findings = true
[[section]]
provider = "rxe"
transport = "roce"
cases = { "a/b/old[rc]" = "pass", "a/b/always" = { outcome = "warn", finding = "kernel-lasting" } }
[[section]]
provider = "rxe"
transport = "roce"
kernel = "6.1"
cases = { "a/b/old[rc]" = { outcome = "fail", finding = "rxe-old" } }
""",
}


@pytest.fixture
def page(tmp_path, monkeypatch):
    def write(old="", new=""):
        (tmp_path / "data").mkdir()
        for name, text in FILES.items():
            (tmp_path / name).write_text(text.replace(old, new))
        findings = read_findings(tmp_path / "data")
        for module in (gate, reading):
            monkeypatch.setattr(module, "shipped", lambda: findings)
        gaps = read_gaps(tmp_path / "not_run.toml")
        return page_of(findings, [tmp_path / "lab.toml"], CATALOGUE, gaps)

    return write


def test_a_finding_has_its_versions_rule_cause_and_flags(page):
    head, lasting, old, _ = page().split("\n## ")
    assert "| [kernel](#kernel) | `kernel` | 1 | 0 | 0 |" in head
    assert "| [rxe](#rxe) | `device` | 1 | 1 | 1 |" in head
    assert lasting.splitlines()[3:] == [
        "  `warn`, in 1 case. Versions: all. Rule (`should`): It lasts.\\",
        "  Cause: withheld.",
    ]
    assert old.splitlines()[2:] == [
        "- **An old bug** (`rxe-old`)\\",
        "  `fail`, in 1 case, with `--kernel 6.1 --tag soak`. Versions: fixed by Linux 6.12. "
        "Rule (`must`): It takes \\*attr.\\",
        "  Cause: Its cause.",
    ]


def test_the_debug_kernel_is_not_counted_as_a_version(page):
    text = page('kernel = "6.1"', 'kernel = "debug"')
    assert "seen only with the debug kernel" in text
    assert "--kernel debug" in text
    assert "Linux debug" not in text


def test_a_finding_that_a_version_does_not_show_is_not_said_to_be_in_all(page):
    text = page('fixed_in = "Linux 6.12"', "")
    assert "Versions: seen with Linux 6.1 with rdma-core 44." in text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# no gaps", 'gap = [{ on = [{ kernel = "6.1" }], cases = ["a/b/al"] }]'),
        (
            'provider = "rxe"\ntransport = "roce"\ncases',
            'provider = "siw"\ntransport = "iwarp"\ncases',
        ),
    ],
    ids=["its cases never ran there", "its provider never ran there"],
)
def test_a_version_that_was_not_tried_does_not_count_towards_all(page, old, new):
    assert "Versions: seen with Linux 6.12 with rdma-core 44, others not tried." in page(old, new)


@pytest.mark.parametrize(
    ("old", "new", "mistake"),
    [
        (', finding = "rxe-old"', "", "no baseline shows rxe-old"),
        ('finding = "rxe-old"', 'finding = "rxe-old", checks = []', "run ci/record_finding.py"),
        ('id = "a/b/always"', 'id = "a/b/gone"', "a/b/gone, which is no case's current id"),
        ("Linux 6.12", "Linux 6.1", "rxe-old is not in Linux 6.1"),
    ],
)
def test_findings_and_baselines_that_disagree_are_an_error(page, old, new, mistake):
    with pytest.raises(SystemExit, match=mistake):
        page(old, new)
