#include "tables.h"

#include <mutex>

#include "call.h"
#include "calls.h"

namespace tracer {
namespace {

// The provider's own tables, by the object that has each.
template <class Table>
class Originals {
 public:
  static void keep(const void* owner, const Table& table) {
    const std::lock_guard lock(all().mutex_);
    all().tables_.insert_or_assign(owner, table);
  }

  static const Table& of(const void* owner) {
    const std::lock_guard lock(all().mutex_);
    return all().tables_.at(owner);
  }

 private:
  static Originals& all() {
    static auto* const it = new Originals;
    return *it;
  }

  std::mutex mutex_;
  std::map<const void*, Table> tables_;
};

const void* owner_of(ibv_context* context) { return context; }
const void* owner_of(ibv_cq_ex* cq) { return cq; }
const void* owner_of(ibv_qp_ex* qp) { return qp; }
const void* owner_of(const auto* object) { return object->context; }

#define TRACER_REDIRECT(member, name, text)                               \
  if (table.member) {                                                     \
    table.member = [](auto object, auto... rest) {                        \
      const auto real = Originals<Table>::of(owner_of(object)).member;    \
      return traced(TRACER_SIGNATURE(name, text), real, object, rest...); \
    };                                                                    \
  }

void redirect(ibv_cq_ex& table) {
  using Table = ibv_cq_ex;
  Originals<Table>::keep(&table, table);
  TRACER_CQ_OPERATIONS(TRACER_REDIRECT)
}

void redirect(ibv_qp_ex& table, [[maybe_unused]] uint64_t operations) {
  using Table = ibv_qp_ex;
  Originals<Table>::keep(&table, table);
  TRACER_BUILDERS(TRACER_REDIRECT)
#if CONFORM_RDMA_CORE >= 44
  // An older libibverbs has a shorter table, and keeps data of its own where this builder would be.
  if (operations & IBV_QP_EX_WITH_ATOMIC_WRITE) {
    TRACER_ATOMIC_WRITE(TRACER_REDIRECT)
  }
#endif
}

void redirect(ibv_context* context, ibv_context_ops& table) {
  using Table = ibv_context_ops;
  Originals<Table>::keep(context, table);
  TRACER_CONTEXT_OPERATIONS(TRACER_REDIRECT)
}

void redirect(ibv_context* context, verbs_context& table) {
  using Table = verbs_context;
  Originals<Table>::keep(context, table);
  TRACER_EXTENDED_OPERATIONS(TRACER_REDIRECT)
}

// Extended CQs and QPs have tables of their own.
void redirect_new_objects(verbs_context& table) {
  static const auto create_cq = table.create_cq_ex;
  static const auto create_qp = table.create_qp_ex;
  table.create_cq_ex = [](ibv_context* context, ibv_cq_init_attr_ex* attr) {
    ibv_cq_ex* cq = create_cq(context, attr);
    if (cq) redirect(*cq);
    return cq;
  };
  table.create_qp_ex = [](ibv_context* context, ibv_qp_init_attr_ex* attr) {
    ibv_qp* qp = create_qp(context, attr);
    // On siw, ibv_qp_to_qp_ex reads past the end of a plain QP, and may take it for an extended
    // one.
    if (!qp || (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) == 0) return qp;
    const Deeper not_the_cases_call;
    if (ibv_qp_ex* extended = ibv_qp_to_qp_ex(qp)) redirect(*extended, attr->send_ops_flags);
    return qp;
  };
}

}  // namespace

ibv_context* with_traced_tables(ibv_context* context) {
  if (!context) return context;
  redirect(context, context->ops);
  if (verbs_context* extended = verbs_get_ctx(context)) {
    redirect(context, *extended);
    // libibverbs fills every table with both, if only with functions that refuse.
    redirect_new_objects(*extended);
  }
  return context;
}

}  // namespace tracer
