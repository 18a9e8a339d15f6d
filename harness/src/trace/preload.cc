#include "trace/preload.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <system_error>

namespace conform::detail::trace {

void load_tracer(char** argv) {
  // The loader finds a bare name beside the harness. A path could hold a space, which it cannot
  // take.
  const std::string tracer = "libtracer.so ";
  const char* variable = std::getenv("LD_PRELOAD");
  const std::string preloaded = variable ? variable : "";
  if (!preloaded.starts_with(tracer)) {
    setenv("LD_PRELOAD", (tracer + preloaded).c_str(), 1);
    execv("/proc/self/exe", argv);
    throw std::system_error(errno, std::generic_category(), "cannot start again with the tracer");
  }
  if (!dlsym(RTLD_DEFAULT, "conform_tracer_is_loaded")) {
    throw std::runtime_error("the suite lacks libtracer.so: build or install it again");
  }
  // The programs that a case starts would not find it.
  setenv("LD_PRELOAD", preloaded.substr(tracer.size()).c_str(), 1);
}

}  // namespace conform::detail::trace
