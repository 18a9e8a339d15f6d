// GID tables in which an entry is not where a careless program looks for it.
#include "interposer.h"
#include "variations/paths.h"

using namespace interposer;

namespace {

// A permutation of the 256 indexes that a path can name: 0, 1, 2 are shown as 2, 5, 8.
constexpr unsigned first = 2, stride = 3, inverse_of_stride = 171, indexes = 256;
static_assert(stride * inverse_of_stride % indexes == 1);

unsigned shown_index(unsigned real) {
  return real < indexes ? (first + stride * real) % indexes : real;
}

unsigned real_index(unsigned shown) {
  return shown < indexes ? (shown - first) * inverse_of_stride % indexes : shown;
}

PathEdit renumber_source(unsigned (*renumber)(unsigned)) {
  return [renumber](ibv_context* /*context*/, ibv_ah_attr& path) {
    if (path.is_global) path.grh.sgid_index = renumber(path.grh.sgid_index);
  };
}

}  // namespace

VARIATION(the_gid_table_has_holes, "Two empty entries precede each GID in the table") {
  const auto look_up = [=](ibv_context* /*context*/, auto /*port*/, auto& index, auto... /*rest*/) {
    if (!inside_librdmacm() && strike()) index = real_index(index);
  };
  on::ibv_query_gid.before(look_up);
  on::_ibv_query_gid_ex.before(look_up);
  each_gid_entry([=](ibv_gid_entry& entry) {
    if (strike()) entry.gid_index = shown_index(entry.gid_index);
  });
  translate_paths(renumber_source(real_index), renumber_source(shown_index));
}

VARIATION(gids_are_listed_out_of_order, "ibv_query_gid_table lists the IPv4 entries first") {
  on::_ibv_query_gid_table.after([=](ssize_t count, ibv_context* /*context*/,
                                     ibv_gid_entry* entries, auto... /*rest*/) {
    if (count < 2 || !strike()) return;
    std::partition(entries, entries + count,
                   [](const ibv_gid_entry& entry) { return entry.gid.global.subnet_prefix == 0; });
  });
}
