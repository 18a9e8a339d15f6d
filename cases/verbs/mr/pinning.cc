// A region stays tied to the pages that it was registered on.
#include "conform/conform.h"
#include "pages.h"
#include "transfer.h"

using namespace conform;

namespace {

const Parameter<unsigned> rights{{"read_only", 0}, {"local_write", IBV_ACCESS_LOCAL_WRITE}};

}  // namespace

CASE(registration_keeps_the_contents, should("Registering memory does not change what it holds"),
     basis(practice("programs fill a buffer first and register it when they come to send it"))) {
  const auto memory = Buffer::unregistered(pattern(pages(3)), 50);

  ASSERT_THAT(own(ibv_reg_mr(device().pd, memory.data(), pages(3), local_access())), Succeeds());

  EXPECT_THAT(memory, Unchanged());
}

CASE(later_stores_reach_the_device,
     should("A Send carries what the process stored after it registered pages that it had never "
            "written"),
     basis(practice("programs register fresh memory and fill it afterwards")), each(rights)) {
  const auto link = connect(usual_qp());
  uint8_t* memory = map_pages(pages(2));
  // Reading maps the shared page of zeros, which the first store replaces.
  SETUP_TRUE(bytes_at(memory, pages(1)) == zeros(pages(1)));
  const auto mr = own(ibv_reg_mr(link.qp.pd(), memory, pages(2), *rights));
  ASSERT_THAT(mr, Succeeds());

  fill(memory, pattern(pages(2)));

  EXPECT_THAT(Transfer(link, Use::send, span_of(mr), memory), MovesTheData());
}

CASE(
    a_region_keeps_its_pages,
    should("After other pages are mapped at a region's address, the region still has the old ones"),
    basis(practice("a region that is not on-demand pins its pages until it is deregistered"))) {
  const auto link = connect(usual_qp());
  const Bytes old_contents = pattern(pages(2));
  uint8_t* memory = map_pages(old_contents);
  const auto mr = register_memory(link.qp.pd(), memory, pages(2), local_access());

  replace_pages(memory, pages(2));
  fill(memory, pattern(pages(2), 1));

  EXPECT_THAT(Transfer(link, Use::send, span_of(mr), old_contents.data()), MovesTheData());
}

CASE(unmapped_memory_can_be_deregistered,
     should("A region can be deregistered after its memory has been unmapped"),
     basis(practice("registration caches learn of an munmap only after it has happened"))) {
  uint8_t* memory = map_pages(pages(3)) + pages(1);
  const auto mr = register_memory(device().pd, memory, pages(1), local_access());

  require(munmap(memory, pages(1)), "munmap");

  EXPECT_THAT(mr.destroy(), Succeeds());
}
