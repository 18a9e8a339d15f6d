"""What a case inherits from its servers."""


def contexts_opened(agent, *args):
    # Without a name, the server would open devices to choose one.
    reply = agent.run("probes/counts_contexts", "--device", "fake0", *args)
    return reply["observations"]["contexts"]


def test_an_answer_to_the_harness_outlasts_its_scenario(agent):
    assert contexts_opened(agent) == "1"
    assert agent.run("verdicts/passes", "--device", "fake0")["outcome"] == "pass"
    assert contexts_opened(agent) == "0"


def test_other_flags_probe_again(agent):
    assert contexts_opened(agent) == "1"
    assert contexts_opened(agent, "--seed", "2") == "1"


def test_scenarios_may_give_one_name_to_different_probes(agent):
    for _ in range(2):
        assert agent.run("far_end/needs_a_feature")["outcome"] == "pass"
        assert agent.run("probes/needs_its_own_feature")["outcome"] == "unsupported"


def test_a_reply_says_how_far_a_lack_reaches(agent):
    def lack(case):
        reply = agent.run(case, "--device", "fake0")
        assert reply["outcome"] == "unsupported"
        return reply["lack"]

    assert lack("probes/needs_another_transport") == {"needs": 2, "of_scenario": False}
    assert lack("probes/needs_its_own_feature") == {"needs": 1, "of_scenario": True}
    assert lack("probes/needs_the_host_first") is None
    assert lack("verdicts/is_unsupported") is None


def test_programs_that_a_case_starts_bind_lazily(start_agent):
    agent = start_agent(FAKE_CASE_SCRIPT='test -z "$LD_BIND_NOW"')
    assert agent.run("mishaps/runs_the_script")["outcome"] == "pass"


def test_what_a_server_prints_as_it_starts_is_not_the_cases_output(start_agent):
    reply = start_agent(FAKE_VERBS_DEVICES="noisy0").run("verdicts/fails")
    assert (reply["outcome"], reply["output"]) == ("fail", "")
