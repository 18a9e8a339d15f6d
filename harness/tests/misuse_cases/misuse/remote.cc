// For a guest that is reached like any remote host, and so is not known to be the lab.
#include <filesystem>
#include <fstream>

#include "conform/conform.h"

using namespace conform;

namespace {

const detail::Clause example = basis(man("example.3", "an example"));

}  // namespace

CASE(panics_the_guest, must("x"), example) {
  if (!std::filesystem::exists("/lab/control")) skip("only a guest of the lab may be crashed");
  EXPECT_TRUE(std::ofstream("/proc/sysrq-trigger") << "c" << std::flush);
}

CASE(runs_after_the_reboot, must("x"), example) {
  auto [qp, peer] = connect(rc);
  EXPECT_THAT(send_one(qp, peer), Delivered());
}
