#include "core/tables.h"

#include "core/hooks.h"
#include "core/originals.h"

namespace interposer {
namespace {

const void* owner_of(ibv_context* context) { return context; }
const void* owner_of(ibv_cq_ex* cq) { return cq; }
const void* owner_of(const auto* object) { return object->context; }

template <auto& hook, auto member, class Table>
void redirect(Table& table) {
  if (!(table.*member)) return;
  table.*member = [](auto object, auto... rest) {
    return hook.call(original<Table>(owner_of(object)).*member, object, rest...);
  };
}

#define INTERPOSER_REDIRECT(name) \
  redirect<on::name, &std::remove_reference_t<decltype(table)>::name>(table);

void wrap_classic(ibv_context* context) {
  ibv_context_ops& table = context->ops;
  keep_original(context, table);
  INTERPOSER_CONTEXT_OPERATIONS(INTERPOSER_REDIRECT)
  wrap_posting(table);
}

void wrap_extended(ibv_context* context) {
  verbs_context& table = *verbs_get_ctx(context);
  keep_original(context, table);
  INTERPOSER_EXTENDED_OPERATIONS(INTERPOSER_REDIRECT)
  redirect<on::create_qp, &verbs_context::create_qp_ex>(table);
}

void wrap_polling(ibv_cq_ex& table) {
  keep_original(&table, table);
  INTERPOSER_CQ_OPERATIONS(INTERPOSER_REDIRECT)
}

}  // namespace

void wrap_operation_tables() {
  const auto wrap_context = [](ibv_context* context, auto /*source*/) {
    if (!context) return;
    wrap_classic(context);
    wrap_extended(context);
  };
  on::ibv_open_device.after(wrap_context);
  on::ibv_import_device.after(wrap_context);
  on::create_cq_ex.after([](ibv_cq_ex* cq, auto... /*arguments*/) {
    if (cq) wrap_polling(*cq);
  });
  on::create_qp.after([](ibv_qp* qp, ibv_context* /*context*/, ibv_qp_init_attr_ex* attr) {
    // On siw, ibv_qp_to_qp_ex reads past the end of the QP, and may take it for an extended one.
    if (!qp || (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) == 0) return;
    if (ibv_qp_ex* extended = ibv_qp_to_qp_ex(qp)) wrap_builders(extended, attr->send_ops_flags);
  });
}

}  // namespace interposer
