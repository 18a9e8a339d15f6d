"""A finding that shows only by chance can name a check that its case no longer has, unnoticed."""

import re
from pathlib import Path

from verbs_conform.findings import shipped
from verbs_conform.findings.symptoms import HARM, KERNEL_CHECKS, SET_UP, SIGNAL

ROOT = Path(__file__).resolve().parents[2]
RUNNERS_CHECKS = {*KERNEL_CHECKS, HARM, SET_UP, SIGNAL}
BETWEEN_OPERANDS = re.compile(r": | [=!<>]= | [<>] ")


def squeezed(text):
    return re.sub(r'[\s"]+', "", text)


def code_of(*patterns):
    return squeezed("".join(file.read_text() for each in patterns for file in ROOT.glob(each)))


def test_each_check_of_a_finding_is_in_the_source_of_its_case():
    shared = code_of("cases/**/*.h", "harness/include/**/*.h", "harness/src/**/*.cc")
    stale = []
    for finding in shipped().by_id.values():
        for signature in finding.signatures:
            own = code_of(f"cases/{signature.case.rpartition('/')[0]}.cc")
            for check in {check for check, _ in signature.symptoms} - RUNNERS_CHECKS:
                operands = map(squeezed, BETWEEN_OPERANDS.split(check))
                if not all(each in own or each in shared for each in operands):
                    stale.append((finding.id, signature.case, check))
    assert stale == []
