// Regions of dma-bufs. The kernel's udmabuf driver makes one from a memory file.
#include <linux/udmabuf.h>
#include <sys/ioctl.h>

#include "memory_file.h"
#include "offer.h"

using namespace conform;

namespace {

const Source registers = man(
    "ibv_reg_mr.3", "ibv_reg_dmabuf_mr registers a range of the dma-buf, which keys see at iova");

constexpr uint64_t iova = 0x7000000;
constexpr uint32_t length = 256;

size_t page() { return static_cast<size_t>(getpagesize()); }

// Of a memory file of two pages.
int export_as_dmabuf(int file) {
  const int driver = open("/dev/udmabuf", O_RDWR | O_CLOEXEC);
  if (driver < 0) skip("/dev/udmabuf does not open: load the udmabuf module, and allow this user");
  closed_at_teardown(driver);
  require(fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK), "fcntl");
  udmabuf_create request{static_cast<uint32_t>(file), UDMABUF_FLAGS_CLOEXEC, 0, 2 * page()};
  return closed_at_teardown(ioctl(driver, UDMABUF_CREATE, &request));
}

Owned<ibv_mr> register_at(size_t offset, int fd) {
  errno = 0;
  return own(ibv_reg_dmabuf_mr(device().pd, offset, length, iova + offset % page(), fd,
                               IBV_ACCESS_LOCAL_WRITE));
}

const Need dmabuf = capability("dmabuf", [] {
  if (register_at(0, memory_file()).status().not_supported()) {
    unsupported("the device registers no dma-bufs");
  }
  require_supported(register_at(0, export_as_dmabuf(memory_file(2 * page()))), "ibv_reg_dmabuf_mr");
});

}  // namespace

CASE(a_dmabuf_is_registered_or_refused,
     should("A dma-buf is registered and deregistered, or else refused with errno set"),
     basis(registers, practice("no flag advertises dma-bufs, so applications try one"))) {
  expect_granted_or_refused(register_at(0, export_as_dmabuf(memory_file(2 * page()))));
}

CASE(only_a_dmabuf_will_do, should("A descriptor that is no dma-buf is refused, with errno set"),
     basis(registers, practice("libraries probe for dma-bufs by the errno that this gives"))) {
  EXPECT_THAT(register_at(0, memory_file(2 * page())), RefusedWithACause());
}

CASE(iova_names_the_offset,
     must("A receive at a region's iova lands at the region's offset in the dma-buf"),
     basis(registers), needs(dmabuf, rc_qp)) {
  const auto [qp, peer] = connect(rc);
  const int file = memory_file(2 * page());
  const auto mr = register_at(page() + 64, export_as_dmabuf(file));
  ASSERT_THAT(mr, Succeeds());
  ASSERT_THAT(qp.post(receive(Span{iova + 64, length, mr->lkey})), Accepted());

  SETUP_THAT(peer.post(send(peer.buffer(pattern(length)))), Accepted());

  ASSERT_THAT(qp.next_receive_completion(), Received(length));
  Bytes contents = zeros(2 * page());
  SETUP_EQ(pread(file, contents.data(), contents.size(), 0), contents.size());
  EXPECT_THAT(contents, Holds(zeros(2 * page()).with(page() + 64, pattern(length))));
}

CASE(the_range_lies_within_the_dmabuf, should("A range that runs past a dma-buf's end is refused"),
     basis(registers), needs(dmabuf)) {
  EXPECT_THAT(register_at(2 * page() - 64, export_as_dmabuf(memory_file(2 * page()))), Fails());
}
