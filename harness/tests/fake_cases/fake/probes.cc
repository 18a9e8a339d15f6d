// Cases that show when a capability is probed.
#include <dlfcn.h>

#include "conform/conform.h"

using namespace conform;

namespace {

auto made_up() { return basis(man("ibv_query_port.3", "made up for the project's own tests")); }

// far_end.cc has another probe of this name.
const Need usual_name = capability("usual_name", [] { unsupported("this scenario's probe ran"); });

}  // namespace

CASE(counts_contexts, observe("Whether a probe has opened the device"), made_up(),
     needs(ib_or_roce)) {
  record("contexts", *static_cast<int*>(dlsym(RTLD_DEFAULT, "fake_contexts_opened")));
}

CASE(needs_its_own_feature, must("Nothing is judged"), made_up(), needs(usual_name)) {}

CASE(needs_another_transport, must("Nothing is judged"), made_up(), needs(ib_or_roce, iwarp, lab)) {
}

CASE(needs_the_host_first, must("Nothing is judged"), made_up(), needs(one_process, iwarp)) {}
