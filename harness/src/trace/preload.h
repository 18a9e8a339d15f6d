#pragma once

namespace conform::detail::trace {

// For --trace: starts this program again with the tracer preloaded, unless it is loaded already.
void load_tracer(char** argv);

}  // namespace conform::detail::trace
