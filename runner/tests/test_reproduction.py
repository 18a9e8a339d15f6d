"""From a hand-made trace to C. ci/tests/test_reproduce.py runs the programs."""

import errno
import re

import pytest
from bench import ROOT
from traces import Trace, handle, number, pointer

from verbs_conform.findings import shipped
from verbs_conform.reproduction.c_file import Runtime, program_text, with_heading
from verbs_conform.reproduction.guesses import guesses
from verbs_conform.reproduction.loops import in_terms_of_i, with_loops
from verbs_conform.reproduction.mail import PRIVATE_LIST, PUBLIC_LIST, advice, mail
from verbs_conform.reproduction.program import CannotReproduce, as_c
from verbs_conform.reproduction.reductions import reductions
from verbs_conform.reproduction.scope import Site
from verbs_conform.reproduction.translation import translated
from verbs_conform.reproduction.witness import of_a_check
from verbs_conform_reports.model import Basis, Case, Effect, FailedCheck, Harm, Outcome, Run

RUNTIME = Runtime(ROOT, "replay", "wire")
SITE = Site(1, 0, "::ffff:192.0.2.1", frozenset(), frozenset())
MEMORY, KEY = 0x7F0012340000, 0x5A17


def smallest_main(trace):
    *before, check = trace.events
    witness = next(of_a_check(before, check))
    program = translated(before, witness, SITE, RUNTIME)
    statements = next(reductions(program, False, witness.expects_refusal))
    return "\n".join(as_c(program.variables, with_loops(statements))[0])


def reading(key, deregistered=False):
    trace = Trace()
    qp, mr = trace.qp(0x4000, trace.cq(0x3000), qp_num=77), trace.region(0x5000, MEMORY, KEY)
    if deregistered:
        trace.call("ibv_dereg_mr", [{**mr, "mark": "~"}])
    trace.read(qp, MEMORY + 8, key, errno.EINVAL)
    trace.refuse(errno.EINVAL, "success", "!{failed}")
    return smallest_main(trace)


@pytest.mark.parametrize(
    ("key", "expression"),
    [
        (KEY, "mr->rkey"),
        (KEY + 1, "ibv_inc_rkey(mr->rkey)"),
        (KEY ^ 0x100000, "mr->rkey ^ 0x100000"),
    ],
)
def test_keys_and_addresses_become_the_expressions_that_give_them(key, expression):
    main = reading(key)

    assert expression in main
    assert ".remote_addr = (uintptr_t)buf + 8" in main
    assert not re.search(f"{key:x}|{key}|{MEMORY >> 16:x}", main)


def test_a_stale_key_is_saved_before_its_region_goes():
    main = reading(KEY, deregistered=True)

    assert main.index("old_rkey = mr->rkey") < main.index("ibv_dereg_mr") < main.index("= old_rkey")


def test_objects_that_have_nothing_to_do_with_the_check_are_left_out():
    trace = Trace()
    trace.read(trace.qp(0x4100, trace.cq(0x3100), qp_num=1), 0, 0)
    trace.read(trace.qp(0x4000, trace.cq(0x3000), qp_num=2), 0, 0, errno.EINVAL)
    trace.refuse(errno.EINVAL, "success", "!{failed}")

    main = smallest_main(trace)

    assert [main.count(call) for call in ("create_cq(", "create_qp(", "post_send(")] == [
        1,
        1,
        1,
    ]


@pytest.mark.parametrize("victim", ["cq", "pd"])
def test_an_unused_object_stays_if_it_may_be_the_reason_for_a_refusal(victim):
    trace = Trace()
    cq = trace.cq(0x3000)
    trace.qp(0x4000, cq, qp_num=1)
    call = {"cq": "ibv_destroy_cq", "pd": "ibv_dealloc_pd"}[victim]
    trace.call(call, [{**(cq if victim == "cq" else trace.pd), "mark": "~"}])
    trace.refuse(0, "a refusal", "{failed}")

    assert "ibv_create_qp" in smallest_main(trace)


@pytest.mark.parametrize(
    ("call", "stays"),
    [("ibv_query_ece", False), ("ibv_modify_qp_rate_limit", True), ("rdma_migrate_id", True)],
)
def test_only_a_query_goes_for_giving_nothing_that_is_used(call, stays):
    trace = Trace()
    qp = trace.qp(0x4000, trace.cq(0x3000), qp_num=2)
    trace.call(call, [qp])
    trace.read(qp, 0, 0, errno.EINVAL)
    trace.refuse(errno.EINVAL, "success", "!{failed}")

    assert (call in smallest_main(trace)) == stays


def test_a_sender_stays_although_only_a_multicast_group_ties_it_to_the_check():
    trace = Trace()
    member = trace.qp(0x4000, trace.cq(0x3000), qp_num=1)
    trace.call("ibv_attach_mcast", [member])
    trace.read(trace.qp(0x4100, trace.cq(0x3100), qp_num=2), 0, 0)
    trace.call("ibv_query_ece", [member], errno.EINVAL)
    trace.refuse(errno.EINVAL, "success", "!{failed}")

    assert "ibv_post_send(" in smallest_main(trace)


def test_a_sender_stays_although_only_the_qp_number_0_ties_it_to_the_check():
    trace = Trace()
    receiver = trace.qp(0x4000, trace.cq(0x3000), qp_num=0)
    datagram = pointer("wr", "<", "ibv_send_wr", number("wr.ud.remote_qpn", 0, "qpn"))
    trace.call("ibv_post_send", [trace.qp(0x4100, trace.cq(0x3100), qp_num=1), datagram])
    trace.call("ibv_query_ece", [receiver], errno.EINVAL)
    trace.refuse(errno.EINVAL, "success", "!{failed}")

    assert ".remote_qpn = qp1->qp_num" in smallest_main(trace)


def test_at_least_is_tried_before_exactly():
    trace = Trace()
    srq = handle("srq", "ibv_srq", 0x6000)
    asked, given = (pointer("attr", "=", "ibv_srq_attr", number("max_wr", n)) for n in (11, 3))
    trace.call("ibv_modify_srq", [srq, asked], 0, [given])
    trace.fail("is_enough(attr.max_wr)", "true", "false")
    *before, check = trace.events

    conditions = [each.terms[0].condition for each in guesses(before, check)[:2]]

    assert conditions == ["{it} >= {echo}", "{it} == {echo}"]


def test_a_success_is_tied_to_its_call_only_by_a_trial():
    trace = Trace()
    trace.cq(0x3000)
    trace.refuse(0, "EINVAL", "{failed} && {error} == EINVAL")
    *before, check = trace.events

    trials = [each.replacement for each in of_a_check(before, check)]

    assert trials[:2] == ["ibv_create_cq 1 result=0 errno=22", "ibv_alloc_pd 1 result=0 errno=22"]


def test_the_first_guess_is_the_member_that_the_check_names():
    trace = Trace()
    members = (number("max_wr", 3), number("srq_limit", 3))
    output = pointer("attr", ">", "ibv_srq_attr", *members)
    trace.call("ibv_query_srq", [handle("srq", "ibv_srq", 0x6000)], 0, [output])
    trace.fail("attr.srq_limit == 0", "0", "3", "==")
    *before, check = trace.events

    assert guesses(before, check)[0].replacement == "ibv_query_srq 1 attr.srq_limit=0"


def test_a_case_that_kills_its_far_end_is_refused_with_the_reason():
    trace = Trace()
    trace.note("kill")
    trace.call("ibv_dealloc_pd", [trace.pd], errno.EBUSY)
    trace.refuse(errno.EBUSY, "success", "!{failed}")

    with pytest.raises(CannotReproduce, match="kills its far end"):
        smallest_main(trace)


def test_repeated_statements_become_a_loop():
    trace = Trace()
    qp = trace.qp(0x4000, trace.cq(0x3000), qp_num=2)
    for turn in range(50):
        trace.read(qp, 16 + 8 * turn, 0)
    trace.read(qp, 0, 0, errno.EINVAL)
    trace.refuse(errno.EINVAL, "success", "!{failed}")

    main = smallest_main(trace)

    assert "i < 50;" in main
    assert "(0x10 + 8 * i)" in main
    assert main.count("ibv_post_send(") == 2


def test_only_numbers_with_a_fixed_step_are_folded():
    assert in_terms_of_i(["f(9, $1$)", "f(7, $1$)", "f(5, $1$)"]) == "f((9 - 2 * i), $1$)"
    assert in_terms_of_i(["f(1)", "f(2)", "f(4)"]) is None
    assert in_terms_of_i(["f($1$)", "f($2$)", "f($3$)"]) is None
    assert in_terms_of_i(['f("1")', 'f("2")', 'f("3")']) is None


def test_a_file_gets_only_the_helpers_that_it_uses():
    text = program_text(RUNTIME, ['puts("fill /* buffer */"); usleep(1); /* readable */'])

    assert "#include <unistd.h>" in text
    assert "static" not in text


def test_a_device_cannot_end_the_heading():
    text = with_heading("int x;\n", "a", ["*/ evil(); /* ??/"], "", "")

    assert text.count("*/") == text.count("/*") == 1
    assert "??" not in text


def failed_case(**members):
    checks = [FailedCheck("a check", "EINVAL", "0")]
    basis = [Basis("man", "ibv_modify_qp.3", "it refuses that")]
    return Case(
        "a/b", "It is refused", "must", Outcome.FAIL, failed_checks=checks, basis=basis, **members
    )


FACTS = {
    "provider": "rxe",
    "kernel": "6.12",
    "architecture": "x",
    "rdma_core": "44",
    "firmware": "0",
}
RUN = Run("rxe0", 1, "roce", environment=FACTS)


def test_the_mail_has_the_rule_its_source_and_the_versions():
    finding = shipped().named("rxe-repeats-last-wqe")

    text = mail(failed_case(), RUN, finding, None, "it is a race")

    assert text.startswith(f"To: {PUBLIC_LIST}\nSubject: [BUG] RDMA/rxe: ")
    for part in ("It is refused", "ibv_modify_qp.3", "expected: EINVAL", "rdma-core  44", "a race"):
        assert part in text
    assert re.search(r"first bad +Linux 6\.12", text)


def test_the_mails_command_asks_for_a_case_that_runs_only_on_request():
    text = mail(failed_case(tags=["disruptive"]), RUN, None, None, "it is a race")

    assert "verbs-conform a/b --device rxe0 --tag disruptive --trace" in text


@pytest.mark.parametrize(
    ("members", "finding"),
    [
        ({"harm": Harm.KERNEL_REPORT}, None),
        ({"effects": [Effect.LOST_PROTECTION]}, None),
        ({}, "siw-empty-gather-entry-oopses"),
        ({}, "siw-unsignalled-source-is-read-too-late"),
    ],
)
def test_a_possible_security_hole_is_not_for_the_public_list(members, finding):
    case, finding = failed_case(**members), finding and shipped().named(finding)

    text = mail(case, RUN, finding, None, "")

    assert text.startswith(f"To: {PRIVATE_LIST}\n")
    assert "PRIVATELY" in advice(case, RUN, finding)
    assert PUBLIC_LIST not in text + advice(case, RUN, finding)


def test_a_crash_of_the_program_alone_may_be_reported_in_public():
    assert PUBLIC_LIST in advice(failed_case(effects=[Effect.CRASH]), RUN, None)
