// Regions whose translation changes after their registration: on demand, or by ibv_rereg_mr.
#include <sys/mman.h>

#include "faults/false_results.h"

using namespace interposer;

namespace {

bool is_paged(const ibv_sge& sge) {
  const auto region = region_with_key(sge.lkey);
  return region && (region->access & IBV_ACCESS_ON_DEMAND) != 0;
}

void each_paged_registration(const std::function<void(size_t length, unsigned& access)>& edit) {
  on::ibv_reg_mr_iova2.before(
      [=](ibv_pd* /*pd*/, void* /*address*/, size_t length, uint64_t /*iova*/, unsigned& access) {
        if ((access & IBV_ACCESS_ON_DEMAND) != 0) edit(length, access);
      });
}

void replace_advice(Strike strike, ibv_advise_mr_advice given, ibv_advise_mr_advice taken) {
  on::advise_mr.before([=](ibv_pd* /*pd*/, ibv_advise_mr_advice& advice, const auto&... /*rest*/) {
    if (advice == given && strike()) advice = taken;
  });
}

// The region's struct shows the change, and the device does not make it.
void ignore_change(Strike strike, int change) {
  on::ibv_rereg_mr.wrap([=](const auto& real, ibv_mr* mr, int flags, ibv_pd* pd, void* address,
                            size_t length, int access) {
    if ((flags & change) == 0 || !strike()) return real(mr, flags, pd, address, length, access);
    const int result = flags == change ? 0 : real(mr, flags & ~change, pd, address, length, access);
    if (change == IBV_REREG_MR_CHANGE_PD) mr->pd = pd;
    if (change == IBV_REREG_MR_CHANGE_TRANSLATION)
      std::tie(mr->addr, mr->length) = {address, length};
    return result;
  });
}

}  // namespace

FAULT(a_send_does_not_page_in, keys_and_rights, "A Send from an on-demand region fails") {
  each_request([=](ibv_qp* /*qp*/, Request& work) {
    if (work.is_send() && std::ranges::any_of(work.sges, is_paged) && strike()) spoil_keys(work);
  });
}

FAULT(a_shared_receive_does_not_page_in, keys_and_rights,
      "An SRQ's receive into an on-demand region fails") {
  on::post_srq_recv.before([=](ibv_srq* /*srq*/, Receives& list) {
    for (Receive& work : list) {
      if (std::ranges::any_of(work.sges, is_paged) && strike()) spoil_keys(work);
    }
  });
}

FAULT(a_fault_brings_in_one_page, keys_and_rights,
      "A request fails if an entry crosses a page boundary of an on-demand region") {
  each_request([=](ibv_qp* /*qp*/, Request& work) {
    const auto needs_more = [](const ibv_sge& sge) {
      const uint64_t page = getpagesize();
      return sge.addr % page + sge.length > page && is_paged(sge);
    };
    if (std::ranges::any_of(work.sges, needs_more) && strike()) spoil_keys(work);
  });
}

FAULT(a_paged_region_is_always_writable, keys_and_rights,
      "Local write of an on-demand region implies remote write") {
  each_paged_registration([=](size_t /*length*/, unsigned& access) {
    const unsigned writing = access & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
    if (writing == IBV_ACCESS_LOCAL_WRITE && strike()) access |= IBV_ACCESS_REMOTE_WRITE;
  });
}

FAULT(the_implicit_region_is_local, keys_and_rights, "The implicit region takes no Write") {
  each_paged_registration([=](size_t length, unsigned& access) {
    if (length != SIZE_MAX || (access & IBV_ACCESS_REMOTE_WRITE) == 0) return;
    if (strike()) access &= ~IBV_ACCESS_REMOTE_WRITE;
  });
}

FAULT(advice_hides_its_failure, return_value, "ibv_advise_mr returns 0 for a bad range or key") {
  misreport_failure(on::advise_mr, strike,
                    [](int error) { return error == EOPNOTSUPP ? error : 0; });
}

FAULT(every_prefetch_is_for_writing, keys_and_rights, "A prefetch for reading needs write access") {
  replace_advice(strike, IBV_ADVISE_MR_ADVICE_PREFETCH, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE);
}

FAULT(every_prefetch_faults, attributes, "A prefetch without faults brings absent pages in") {
  replace_advice(strike, IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT,
                 IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE);
}

FAULT(a_prefetch_maps_a_new_page, keys_and_rights, "The first page of a prefetch loses its bytes") {
  on::advise_mr.after([=](int result, ibv_pd* /*pd*/, ibv_advise_mr_advice /*advice*/,
                          uint32_t /*flags*/, ibv_sge* list, uint32_t count) {
    if (result != 0 || count == 0 || !strike()) return;
    madvise(bytes_of(*list) - list->addr % getpagesize(), 1, MADV_DONTNEED);
  });
}

FAULT(a_rereg_keeps_the_old_range, keys_and_rights, "A region only seems to move") {
  ignore_change(strike, IBV_REREG_MR_CHANGE_TRANSLATION);
}

FAULT(a_rereg_keeps_the_old_pd, keys_and_rights, "A region only seems to change its PD") {
  ignore_change(strike, IBV_REREG_MR_CHANGE_PD);
}

FAULT(a_rereg_keeps_the_old_rights, keys_and_rights, "A region only seems to change its rights") {
  ignore_change(strike, IBV_REREG_MR_CHANGE_ACCESS);
}

FAULT(a_moved_region_is_readable, keys_and_rights, "A change of range alone grants remote read") {
  on::ibv_rereg_mr.before([=](ibv_mr* mr, int& flags, ibv_pd* /*pd*/, void* /*address*/,
                              size_t /*length*/, int& access) {
    const auto region = region_with_key(mr->lkey);
    if (flags != IBV_REREG_MR_CHANGE_TRANSLATION || !region || !strike()) return;
    flags |= IBV_REREG_MR_CHANGE_ACCESS;
    access = static_cast<int>(region->access | IBV_ACCESS_REMOTE_READ);
  });
}

FAULT(a_rereg_heeds_every_argument, attributes, "A PD or an address counts without its flag") {
  on::ibv_rereg_mr.before(
      [=](ibv_mr* /*mr*/, int& flags, ibv_pd* pd, void* address, const auto&... /*rest*/) {
        const int given =
            (pd ? IBV_REREG_MR_CHANGE_PD : 0) | (address ? IBV_REREG_MR_CHANGE_TRANSLATION : 0);
        if ((given & ~flags) != 0 && strike()) flags |= given;
      });
}
