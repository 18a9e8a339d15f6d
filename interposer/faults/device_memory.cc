// Memory on the device, and regions that are not of the process's own pages.
#include "faults/access_checks.h"
#include "faults/false_results.h"

using namespace interposer;

namespace {

using Edit = std::function<void(ibv_dm*&, uint64_t& offset, size_t& length)>;

// ibv_memcpy_to_dm calls a member of each buffer, so it has no hook.
void each_copy_to_the_device(const Edit& edit) {
  static std::vector<Edit> edits;
  static decltype(ibv_dm::memcpy_to_dm) real = nullptr;
  edits.push_back(edit);
  if (edits.size() > 1) return;
  const auto redirect = [](ibv_dm* created, const auto&... /*arguments*/) {
    if (!created) return;
    real = created->memcpy_to_dm;
    created->memcpy_to_dm = [](ibv_dm* dm, uint64_t offset, const void* bytes, size_t length) {
      for (const Edit& each : edits) each(dm, offset, length);
      return real(dm, offset, bytes, length);
    };
  };
  on::alloc_dm.after(redirect);
  on::ibv_import_dm.after(redirect);
}

void each_device_region(
    const std::function<void(uint64_t& offset, size_t& length, unsigned& access)>& edit) {
  on::reg_dm_mr.before([=](ibv_pd* /*pd*/, ibv_dm* /*dm*/, uint64_t& offset, size_t& length,
                           unsigned& access) { edit(offset, length, access); });
}

}  // namespace

FAULT(a_copy_to_the_device_ignores_its_offset, boundary_sizes,
      "ibv_memcpy_to_dm writes to the start of the buffer") {
  each_copy_to_the_device([=](ibv_dm* /*dm*/, uint64_t& offset, size_t /*length*/) {
    if (offset != 0 && strike()) offset = 0;
  });
}

FAULT(a_copy_to_the_device_is_cut_to_words, boundary_sizes,
      "ibv_memcpy_to_dm rounds an odd offset and length down, and returns 0") {
  each_copy_to_the_device([=](ibv_dm* /*dm*/, uint64_t& offset, size_t& length) {
    if ((offset | length) % 4 == 0 || !strike()) return;
    offset -= offset % 4;
    length -= length % 4;
  });
}

FAULT(device_buffers_share_one_mapping, attributes,
      "A copy to any buffer of device memory reaches the oldest") {
  static ibv_dm* oldest = nullptr;
  on::free_dm.before([](ibv_dm* /*dm*/) { oldest = nullptr; });
  each_copy_to_the_device([=](ibv_dm*& dm, uint64_t /*offset*/, size_t /*length*/) {
    if (!oldest) oldest = dm;
    if (dm != oldest && strike()) dm = oldest;
  });
}

FAULT(imported_device_memory_is_not_mapped, attributes, "A copy from an import gives zeros") {
  on::ibv_import_dm.after([=](ibv_dm* dm, const auto&... /*arguments*/) {
    if (!dm || !strike()) return;
    dm->memcpy_from_dm = [](void* bytes, ibv_dm* /*dm*/, uint64_t /*offset*/, size_t length) {
      std::memset(bytes, 0, length);
      return 0;
    };
  });
}

FAULT(a_device_region_ignores_its_offset, keys_and_rights,
      "A region of device memory begins at the start of its buffer") {
  each_device_region([=](uint64_t& offset, size_t /*length*/, unsigned /*access*/) {
    if (offset != 0 && strike()) offset = 0;
  });
}

FAULT(a_device_region_is_a_word_too_long, boundary_sizes,
      "A region at the start of device memory covers four more bytes") {
  each_device_region([=](uint64_t offset, size_t& length, unsigned /*access*/) {
    if (offset == 0 && strike()) length += 4;
  });
}

FAULT(a_device_region_is_always_writable, keys_and_rights,
      "Remote read of device memory implies remote write") {
  each_device_region([=](uint64_t /*offset*/, size_t /*length*/, unsigned& access) {
    if ((access & IBV_ACCESS_REMOTE_READ) != 0 && strike()) access |= IBV_ACCESS_REMOTE_WRITE;
  });
}

FAULT(a_dmabuf_region_begins_in_the_first_page, keys_and_rights,
      "Only the part of a dma-buf's offset that lies within a page counts") {
  on::ibv_reg_dmabuf_mr.before([=](ibv_pd* /*pd*/, uint64_t& offset, const auto&... /*rest*/) {
    const uint64_t page = getpagesize();
    if (offset >= page && strike()) offset %= page;
  });
}

FAULT(a_null_region_reaches_memory, keys_and_rights,
      "The key of a null region reads and writes the memory at its address") {
  static std::atomic<ibv_mr*> null_region = nullptr;
  static std::atomic<uint32_t> null_key = 0;
  free_unguarded_regions_with_their_pd();
  on::alloc_null_mr.after([](ibv_mr* mr, ibv_pd* /*pd*/) {
    if (mr) null_key = mr->lkey;
    null_region = mr;
  });
  const auto unmask = [=](Work& work) {
    for (ibv_sge& sge : work.sges) {
      if (!null_region || sge.lkey != null_key || !strike()) continue;
      if (const ibv_mr* mr = unguarded_region(null_region.load()->pd, sge.addr, sge.length)) {
        sge.lkey = mr->lkey;
      }
    }
  };
  each_request([=](ibv_qp* /*qp*/, Request& work) { unmask(work); });
  each_receive(unmask);
}
