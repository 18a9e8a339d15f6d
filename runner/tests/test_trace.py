import errno

from traces import Trace, handle, number, pointer

from verbs_conform.tracing.data import Data
from verbs_conform.tracing.events import read_trace, split_console
from verbs_conform.tracing.printing import trace_lines


def test_calls_are_shown_by_end_and_in_symbols():
    trace = Trace()
    qp = trace.qp(0x4000, trace.cq(0x3000), qp_num=17)
    state = number("qp_state", 3, "qp_state", symbol="IBV_QPS_RTS")
    attr = pointer("attr", "<", "ibv_qp_attr", state, number("timeout", 0))
    trace.call("ibv_modify_qp", [qp, attr], errno.EINVAL, end="far")

    assert list(trace_lines(trace.events))[-2:] == [
        "near  ibv_create_qp(pd1, init_attr={send_cq=cq1}) = qp1 {qp_num=17}",
        "far   ibv_modify_qp(qp1, attr={qp_state=IBV_QPS_RTS}) = EINVAL",
    ]


def test_an_address_that_is_used_again_gets_a_new_name():
    trace = Trace()
    for _ in range(2):
        trace.call("ibv_destroy_cq", [trace.cq(0x3000)])

    assert list(trace_lines(trace.events))[-1] == "near  ibv_destroy_cq(cq2) = 0"


def test_a_crash_leaves_its_call_and_half_a_record_does_no_harm():
    trace = Trace()
    trace.call("ibv_dealloc_pd", [handle("pd", "ibv_pd", 0x2000)], None)

    lines = list(trace_lines(read_trace(trace.text + '{"trace":"ret')))

    assert lines[-1] == "near  ibv_dealloc_pd(pd1) never returned"


def test_a_trace_is_taken_out_of_a_console():
    trace = Trace()

    assert split_console(f"booted\n{trace.text}Oops\n") == (trace.text, "booted\nOops\n")


def test_a_part_of_counting_bytes_counts_on():
    data = Data([["hex", 2, "ff00"], ["ramp", 600, 250], ["same", 5, 7]])
    whole = bytes(data)

    assert whole[:5] == bytes([0xFF, 0, 250, 251, 1])
    for start, end in ((1, 4), (300, 604), (0, 607)):
        assert b"".join(run.expanded() for _, run in data.placed(start, end)) == whole[start:end]
