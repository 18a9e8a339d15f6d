// The kinds of memory that programs register.
#include "conform/conform.h"
#include "pages.h"
#include "transfer.h"

using namespace conform;

namespace {

constexpr size_t length = 6000;

enum class Storage { stack, heap, global };
const Parameter<Storage> storage{
    {"stack", Storage::stack}, {"heap", Storage::heap}, {"static", Storage::global}};

}  // namespace

CASE(any_variable_can_be_registered,
     should("Memory on the stack, on the heap and in static storage can be registered and used"),
     basis(practice("programs register their buffers wherever these happen to live")),
     each(storage)) {
  static std::array<uint8_t, length> global;
  std::array<uint8_t, length> stack{};
  Bytes heap(length);
  uint8_t* memory = *storage == Storage::stack  ? stack.data()
                    : *storage == Storage::heap ? heap.data()
                                                : global.data();
  const Scope shorter_than_the_memory;
  const auto link = connect(usual_qp());

  const auto mr = own(ibv_reg_mr(link.qp.pd(), memory, length, usual_access()));

  ASSERT_THAT(mr, Succeeds());
  EXPECT_THAT(all_transfers(link, span_of(mr), memory), MovesTheData());
}

CASE(shared_memory_is_shared,
     should("Data placed in a region on a shared mapping is in the file behind the mapping"),
     basis(practice("processes on one host share receive buffers through shared memory"))) {
  const auto link = connect(usual_qp());
  const int fd = file_holding(zeros(length));
  uint8_t* memory = map_pages(length, MAP_SHARED, fd);

  const auto mr = own(ibv_reg_mr(link.qp.pd(), memory, length, usual_access()));

  ASSERT_THAT(mr, Succeeds());
  ASSERT_THAT(Transfer(link, placing_on(link), span_of(mr), memory), MovesTheData());
  EXPECT_TRUE(contents_of_file(fd, length) == bytes_at(memory, length));
}

CASE(a_private_mapping_stays_private,
     should("Data placed in a region on a private mapping of a file does not reach the file"),
     basis(practice("a write to a private mapping goes to a copy, whoever makes it"))) {
  const auto link = connect(usual_qp());
  const int fd = file_holding(pattern(length));
  uint8_t* memory = map_pages(length, MAP_PRIVATE, fd);

  const auto mr = own(ibv_reg_mr(link.qp.pd(), memory, length, usual_access()));

  ASSERT_THAT(mr, Succeeds());
  ASSERT_THAT(Transfer(link, placing_on(link), span_of(mr), memory), MovesTheData());
  EXPECT_THAT(contents_of_file(fd, length), Holds(pattern(length)));
}

CASE(read_only_memory_can_be_a_source,
     should("Read-only memory can be registered without write access, and read through both keys"),
     basis(practice("programs send constants and files that they mapped read-only")),
     needs(rdma_read)) {
  const auto link = connect(rc);
  uint8_t* memory = map_pages(pattern(length));
  require(mprotect(memory, length, PROT_READ), "mprotect");

  const auto mr = own(ibv_reg_mr(link.qp.pd(), memory, length, IBV_ACCESS_REMOTE_READ));

  ASSERT_THAT(mr, Succeeds());
  EXPECT_THAT(transfers(link, {Use::send, Use::read_source}, span_of(mr), memory), MovesTheData());
}
