#include "model.h"

#include <gtest/gtest.h>

#include "c_statements.h"
#include "generator.h"

namespace explorer {
namespace {

const Abilities everything{Operations::all(), false, 1024, 4, 4, 64, 4};
const std::string pair = "cq\nqp\nqp qp=1\nconnect to=1\n";

Abilities without(const std::string& names, bool iwarp = false) {
  Abilities abilities = everything;
  abilities.operations.remove(Operations::parse(names));
  abilities.iwarp = iwarp;
  return abilities;
}

// The last step is skipped, and no other.
bool skips_last(const std::string& steps, const std::string& last,
                const Abilities& abilities = everything) {
  return text_of(compile(parse_sequence(steps + last), abilities).steps) == steps;
}

std::vector<Call> calls_of(const std::string& function, const std::string& steps,
                           const Abilities& abilities = everything) {
  const Program program = compile(parse_sequence(steps), abilities);
  EXPECT_EQ(text_of(program.steps), steps);
  std::vector<Call> calls;
  for (const Action& action : program.actions) {
    const auto* call = std::get_if<Call>(&action);
    if (call && call->function == function) calls.push_back(*call);
  }
  return calls;
}

// Requests are numbered from 0 in the order of their steps.
unsigned endings_of(uint64_t id, const std::string& steps,
                    const Abilities& abilities = everything) {
  unsigned endings = 0;
  for (const Call& call : calls_of("expect", steps, abilities)) {
    if (call.arguments.front().value == id) endings = call.arguments.back().value;
  }
  return endings;
}

TEST(Model, SkipsWhatACorrectApplicationWouldNotDo) {
  EXPECT_TRUE(skips_last("", "qp\n"));
  EXPECT_TRUE(skips_last("cq\nqp\n", "write len=1\n"));
  EXPECT_TRUE(skips_last("cq\nqp size=1\nconnect\nwrite len=1\n", "write len=1\n"));
  EXPECT_TRUE(skips_last("cq size=1\nqp\nconnect\nwrite len=1\n", "write len=1\n"));
  EXPECT_TRUE(skips_last("cq\nqp type=1\nconnect\n", "send len=1\n"));
  EXPECT_TRUE(skips_last(pair + "bind qp=1 via=3\n", "write via=3 len=1\n"));
  EXPECT_TRUE(skips_last(pair + "write more=2 len=1\n", "resize_cq size=2\n"));
}

TEST(Model, ASlotIsFreeOnceItsCompletionIsPolled) {
  EXPECT_FALSE(skips_last("cq\nqp size=1\nconnect\nwrite len=1\npoll\n", "write len=1\n"));
}

TEST(Model, SkipsAnOperationThatIsLeftOut) {
  EXPECT_FALSE(skips_last(pair, "write ex=1 len=1,2\n"));
  EXPECT_TRUE(skips_last(pair, "write ex=1 len=1,2\n", without("wr_sge_list")));
}

TEST(Model, OnIwarpTheClientSendsFirst) {
  const Abilities iwarp = without("loopback,late_receive,reset", true);
  const std::string opened = pair + "recv qp=1 len=1\nsend len=1\n";
  EXPECT_TRUE(skips_last(pair, "write len=1\n", iwarp));
  EXPECT_TRUE(skips_last(opened, "write qp=1 len=1\n", iwarp));
  EXPECT_FALSE(skips_last(opened + "poll\n", "write qp=1 len=1\n", iwarp));
}

TEST(Model, AnUnsignalledRequestSucceedsInSilence) {
  EXPECT_EQ(endings_of(0, pair + "write len=1\n"), ends_well);
  EXPECT_EQ(endings_of(0, pair + "write quiet=1 len=1\n"), ends_silently);
}

TEST(Model, TheErrorStateMayFlushWhatIsUnderWayAndMustFlushWhatWaits) {
  const std::string steps = pair + "write len=1\nsend quiet=1 len=1\nerror\n";
  EXPECT_EQ(endings_of(0, steps), ends_well | ends_flushed);
  EXPECT_EQ(endings_of(1, steps), ends_flushed);
  EXPECT_TRUE(calls_of("expect_copy", steps).empty());
}

TEST(Model, ADeniedWriteFailsExceptOnIwarp) {
  const std::string steps = pair + "recv qp=1 len=1\nsend len=1\npoll\nwrite oops=3 len=1\n";
  EXPECT_EQ(endings_of(2, steps), ends_in_error);
  EXPECT_NE(endings_of(2, steps, without("loopback", true)) & ends_well, 0U);
}

TEST(Model, AWritesTargetIsReadOnlyBehindALaterMessage) {
  const Program program = compile(parse_sequence(pair + "write len=9\npoll\n"), everything);
  bool has_posted_a_receive = false, has_checked = false;
  for (const Action& action : program.actions) {
    if (const auto* post = std::get_if<Post>(&action)) {
      has_posted_a_receive |= post->api == Post::Api::post_recv;
    } else if (std::get<Call>(action).function == "expect_copy") {
      EXPECT_TRUE(has_posted_a_receive);
      has_checked |= std::get<Call>(action).arguments.at(1).value == 9;
    }
  }
  EXPECT_TRUE(has_checked);
}

TEST(Model, AnEventIsDueOnlyForWorkThatFollowsTheArming) {
  const std::string receive = pair + "recv qp=1 len=1\n";
  EXPECT_EQ(calls_of("expect_cq_event", receive + "arm\nsend len=1\n").size(), 1U);
  EXPECT_EQ(calls_of("expect_cq_event", receive + "send len=1\narm\n").size(), 0U);
  EXPECT_EQ(calls_of("expect_no_cq_event", receive + "send len=1\narm\n").size(), 0U);
  EXPECT_EQ(calls_of("expect_no_cq_event", receive + "arm solicit=1\nsend len=1\n").size(), 1U);
}

TEST(Model, AQpWithBuildersDeclaresWhatItPostsInTheClassicWayToo) {
  const Call creation =
      calls_of("create_qp", pair + "add\nreset\nconnect to=1\nwrite ex=1 len=1\n")[0];
  EXPECT_EQ(creation.arguments.at(qp_wr_operations).value,
            IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_SEND);
}

TEST(Model, NothingIsPostedBehindAReadWithABadSink) {
  EXPECT_TRUE(skips_last(pair + "read oops=1 len=100\n", "write join=1 len=1\n"));
  EXPECT_FALSE(skips_last(pair + "write oops=1 len=100\n", "write join=1 len=1\n"));
}

TEST(Model, WhatADrainMayHaveTakenIsNotCountedOn) {
  const std::string failed = pair + "recv qp=1 len=1\nwrite oops=3 len=1\n";
  EXPECT_TRUE(skips_last(failed + "poll\nerror\n", "poll take=1\n"));
  EXPECT_FALSE(skips_last(failed + "error\n", "poll take=2\n"));
}

TEST(Model, OrdersThatTheContractLeavesOpenAreOperations) {
  const std::string datagram = "cq\nqp type=2\nconnect\nrecv more=1 len=41\nsend len=1\n";
  EXPECT_FALSE(skips_last(datagram, "send len=1\n"));
  EXPECT_TRUE(skips_last(datagram, "send len=1\n", without("datagram_order")));
  EXPECT_TRUE(
      skips_last("srq\nrecv shared=1 len=1\n", "recv shared=1 len=1\n", without("srq_order")));
}

TEST(Model, AWindowOutlivesItsBind) {
  EXPECT_TRUE(skips_last(pair + "bind via=3\n", "destroy_qp\n"));
  EXPECT_FALSE(skips_last(pair + "bind via=3\npoll\n", "destroy_qp\n"));
}

TEST(Model, ABurstNeedsEmptyQueuesAndAQuietCq) {
  EXPECT_EQ(calls_of("burst", pair + "burst size=9\nburst size=9 deep=1\n").size(), 2U);
  EXPECT_TRUE(skips_last(pair + "write len=1\n", "burst\n"));
  EXPECT_TRUE(skips_last(pair + "write qp=1 len=1\n", "burst\n"));
  EXPECT_TRUE(skips_last(pair + "recv qp=1 len=1\n", "burst\n"));
  EXPECT_TRUE(skips_last(pair + "burst\n", "burst deep=1\n", without("deep_burst")));
}

TEST(Model, ACqThatIsResizedAfterABurstStillRaisesItsEvent) {
  const std::string resized = pair + "burst size=7\nresize_cq size=99\n";
  EXPECT_EQ(calls_of("expect_cq_event", resized + "arm\nburst\n").size(), 1U);
  EXPECT_EQ(calls_of("expect_cq_event", resized + "arm solicit=1\nburst\n").size(), 0U);
  EXPECT_TRUE(skips_last(pair + "burst\n", "resize_cq\n", without("resize_after_burst")));
}

TEST(Model, OnlyTheEntriesOfADepartingQpMayVanish) {
  const std::string waiting = pair + "qp qp=2\nconnect qp=2 to=2\nwrite qp=2 len=1\nwrite len=1\n";
  const std::string steps = waiting + "destroy_qp qp=2\npoll\nfill_cq\n";
  EXPECT_NE(endings_of(0, steps) & ends_silently, 0U);
  EXPECT_NE(endings_of(0, steps) & ends_well, 0U);
  EXPECT_EQ(endings_of(1, steps), ends_well);
  EXPECT_TRUE(skips_last(waiting, "destroy_qp qp=2\n", without("departure")));
}

TEST(Model, AQpThatFillsItsCqIsDeepEnough) {
  EXPECT_EQ(calls_of("create_qp", pair + "fill_cq\n")[0].arguments.at(qp_depth).value, 128U);
  EXPECT_TRUE(skips_last(pair + "write qp=1 len=1\n", "fill_cq\n"));
}

TEST(Model, AReadOnlyEntryFailsItsRequestAndStaysUnchanged) {
  const std::string send = pair + "send oops=6 len=8,99\n", read = pair + "read oops=6 len=8,99\n";
  EXPECT_EQ(endings_of(0, send), ends_in_error | ends_flushed);
  EXPECT_EQ(endings_of(1, send), ends_in_error);
  EXPECT_EQ(endings_of(0, read), ends_in_error | ends_flushed);
  for (const std::string& steps : {send, read}) {
    EXPECT_EQ(calls_of("expect_untouched", steps).back().arguments.at(1).value, 99U);
  }
  EXPECT_TRUE(skips_last(pair, "send oops=6 len=8,8\n"));
  EXPECT_TRUE(skips_last(pair, "write oops=6 len=8,99\n"));
}

TEST(Model, ALongSendInvalidatesWithOrWithoutTheCheckOfItsFlag) {
  const std::string bound = pair + "bind qp=1 via=3\npoll\nrecv qp=1 len=2000\n";
  const std::string send = "send inv=1 len=2000\n",
                    steps = bound + send + "poll\nbind qp=1 via=3\n";
  EXPECT_EQ(calls_of("expect_fields", steps)[0].arguments[2].value, IBV_WC_WITH_INV);
  EXPECT_EQ(calls_of("expect_fields", steps, without("invalidate_flag"))[0].arguments[2].value,
            UINT64_MAX);
  EXPECT_TRUE(skips_last(bound, send, without("long_invalidate")));
}

TEST(Model, ASolicitedWriteIntoAnSrqRaisesTheEvent) {
  const std::string armed =
      "cq\nsrq\nqp\nqp qp=1 shared=1\nconnect to=1\nrecv shared=1 len=1\narm solicit=1\n";
  const std::string write = "write solicit=1 imm=1 len=1\n";
  EXPECT_EQ(calls_of("expect_cq_event", armed + write).size(), 1U);
  EXPECT_TRUE(skips_last(armed, write, without("solicited_srq_write")));
}

TEST(Model, ALimitAtCreationRaisesNoEvent) {
  EXPECT_EQ(calls_of("expect_no_limit_event", "srq junk=1\n").size(), 1U);
  EXPECT_TRUE(
      calls_of("expect_no_limit_event", "srq junk=1\nrecv shared=1 len=1\nlimit\n").empty());
}

TEST(Model, AStaleListLeavesTheMessageEmpty) {
  const auto fields = calls_of("expect_fields", pair + "recv qp=1 len=9\nsend stale=1\n");
  EXPECT_EQ(fields.at(0).arguments.at(1).value, 0U);
}

TEST(CWriter, PrintsIgnoredFieldsAndTheServiceLevel) {
  const std::string connected = "cq\nqp\nconnect level=7 junk=1\n";
  for (const auto& [step, text] : {std::pair{"write junk=1 len=1\n", "add_garbage(&wr[0]"},
                                   {"bind via=3 junk=1\n", "add_garbage(&wr[0]"},
                                   {"write stale=1\n", "8, lkey[0]}},"},
                                   {"", "/*sl*/ 7"},
                                   {"", "/*filler*/ 0xa5"}}) {
    const Program program = compile(parse_sequence(connected + step), everything);
    EXPECT_NE(c_statements(program, program.actions.size()).find(text), std::string::npos) << text;
  }
}

TEST(Generator, TheFirstSequencesOfAnySeedPlayEveryMotif) {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    Operations missing = Operations::parse(
        "burst,deep_burst,resize_after_burst,departure,fill_cq,service_level,garbage_in_requests,"
        "garbage_in_attributes,stale_sg_list,long_invalidate,solicited_srq_write,unwritable_entry");
    for (uint32_t number = 0; number < motifs; ++number) {
      missing.remove(compile(generate(seed, number, everything), everything).used);
    }
    EXPECT_EQ(missing.text(), "") << seed;
  }
}

TEST(Layout, FollowsBytesAcrossUnequalEntries) {
  const auto checks = checks_of({{100, 4}, {200, 10}}, {{10, 5}, {20, 0}, {30, 2}}, 1);
  std::vector<std::vector<uint64_t>> copies;
  for (const Call& it : checks) {
    if (it.function != "expect_copy") continue;
    copies.push_back({it.arguments[0].value, it.arguments[1].value, it.arguments[2].value});
  }
  EXPECT_EQ(copies, (decltype(copies){{101, 3, 10}, {200, 2, 13}, {202, 2, 30}}));
}

TEST(Steps, MalformedTextIsRefused) {
  for (const char* text : {"jump", "send far=1", "send qp=6", "send qp=", "send len=1,x"}) {
    EXPECT_THROW(parse_sequence(text), std::invalid_argument) << text;
  }
}

TEST(Generator, UsesEveryOperationAndNothingThatIsLeftOut) {
  const Abilities fewer = without("uc,wr_api,arm");
  Operations used;
  for (uint32_t number = 0; number < 300; ++number) {
    const Sequence sequence = parse_sequence(text_of(generate(1, number, everything)));
    used.add(compile(sequence, everything).used);
    Operations unwanted = compile(generate(1, number, fewer), everything).used;
    unwanted.remove(fewer.operations);
    ASSERT_EQ(unwanted.text(), "") << number;
  }
  EXPECT_EQ(used.text(), Operations::all().text());
}

// These change with the generator or the model, but never with the compiler or its library.
TEST(Generator, ASeedGivesTheSameSequencesOnEveryBuild) {
  const auto digest = [](uint32_t seed) {
    uint32_t hash = 0;
    for (uint32_t number = 0; number < 20; ++number) {
      for (const char c : text_of(generate(seed, number, everything))) hash = hash * 31 + c;
    }
    return hash;
  };
  EXPECT_EQ(digest(1), 575734773U);
  EXPECT_NE(digest(2), digest(1));
}

}  // namespace
}  // namespace explorer

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
