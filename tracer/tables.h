// The inline verbs call the provider through tables of functions, which these replace.
#pragma once

#include <infiniband/verbs.h>

namespace tracer {

// Returns `context`, which may be NULL.
ibv_context* with_traced_tables(ibv_context* context);

}  // namespace tracer
