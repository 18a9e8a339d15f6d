// Thread domains and parent domains, and an allocator for a parent domain.
#pragma once

#include "offer.h"

namespace conform {

inline const Source interchangeable =
    man("ibv_alloc_parent_domain.3", "a parent domain can stand wherever its PD can");

inline Owned<ibv_td> alloc_td() {
  ibv_td_init_attr request{};
  errno = 0;
  return own(ibv_alloc_td(device().context, &request), Stage::domain, ibv_dealloc_td);
}

inline Owned<ibv_pd> alloc_parent(ibv_parent_domain_init_attr request) {
  errno = 0;
  return own(ibv_alloc_parent_domain(device().context, &request), Stage::parent_domain,
             ibv_dealloc_pd);
}

inline Owned<ibv_pd> parent_of(ibv_pd* pd, ibv_td* td = nullptr) {
  auto parent = alloc_parent({.pd = pd, .td = td});
  require(parent, "ibv_alloc_parent_domain");
  return parent;
}

inline const Need thread_domains =
    capability("thread_domains", [] { require_supported(alloc_td(), "ibv_alloc_td"); });
inline const Need parent_domains = capability("parent_domains", [] {
  require_supported(alloc_parent({.pd = device().pd}), "ibv_alloc_parent_domain");
});

inline Connection connect_with(const Sharing& sharing, const QpOptions& options = {}) {
  const QueuePair qp(options, sharing);
  const Peer peer({.type = options.type});
  connect(qp, peer);
  return {qp, peer};
}

// Hands out shared mappings, which are zeroed and never copied, and notes every call. Give it
// static storage: the teardown of a case that fails still uses it.
struct Allocator {
  struct Call {
    ibv_pd* pd;
    size_t size;
    size_t alignment;
    uint64_t type;
  };

  ibv_parent_domain_init_attr request() {
    return {.pd = device().pd,
            .comp_mask =
                IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
            .alloc = take,
            .free = give_back,
            .pd_context = this};
  }

  Owned<ibv_pd> new_domain() {
    auto parent = alloc_parent(request());
    if (!parent.get()) unsupported("the device's parent domains take no allocator");
    return parent;
  }

  std::vector<Call> calls;
  std::map<void*, Call> blocks;  // Those that the provider holds.
  int wrong_frees = 0;           // Of no such block, or with another domain or type.

  size_t blocks_left = SIZE_MAX;  // After these it answers `refusal`.
  void* refusal = nullptr;

 private:
  static void* take(ibv_pd* pd, void* self, size_t size, size_t alignment, uint64_t type) {
    Allocator& it = *static_cast<Allocator*>(self);
    it.calls.push_back({pd, size, alignment, type});
    if (it.blocks_left == 0) return it.refusal;
    if (std::cmp_greater(alignment, getpagesize())) return IBV_ALLOCATOR_USE_DEFAULT;
    void* block = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) return nullptr;
    --it.blocks_left;
    it.blocks.emplace(block, it.calls.back());
    return block;
  }

  static void give_back(ibv_pd* pd, void* self, void* block, uint64_t type) {
    Allocator& it = *static_cast<Allocator*>(self);
    const auto held = it.blocks.extract(block);
    if (!held || held.mapped().pd != pd || held.mapped().type != type) ++it.wrong_frees;
    if (held) munmap(block, held.mapped().size);
  }
};

}  // namespace conform
