// Places in the source of applications that rely on a behaviour. The versions are those of
// runner/verbs_conform/applications/data, whose files give the folders.
#pragma once

#include <string>

#include "conform/basis.h"

namespace conform {

struct Program {
  Source operator()(const char* place, const char* gist) const {
    return {Source::Kind::practice, std::string(name) + ", " + place, gist};
  }

  const char* name;
};

inline constexpr Program ucx{"UCX 1.13.1"}, libfabric{"libfabric 1.17.0"},
    open_mpi{"Open MPI 4.1.4"}, nccl{"NCCL 2.30.7"}, spdk{"SPDK 26.05"}, ceph{"Ceph 18.2.7"},
    perftest{"perftest 4.5-0.17"};

}  // namespace conform
