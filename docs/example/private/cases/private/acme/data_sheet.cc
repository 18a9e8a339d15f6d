// What a made-up vendor promises of its device, beyond what the suite asks of every device.
#include "conform/conform.h"

using namespace conform;

CASE(a_cq_of_4096_entries_is_granted, must("A CQ of 4,096 entries can be created"),
     basis(practice("Acme's data sheet promises that depth"),
           man("ibv_create_cq.3", "a CQ has at least the entries that were asked for"))) {
  const auto cq = own(ibv_create_cq(device().context, 4096, nullptr, nullptr, 0));

  ASSERT_THAT(cq, Succeeds());
  EXPECT_GE(cq->cqe, 4096);
}
