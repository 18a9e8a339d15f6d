#include "program.h"

#include <algorithm>

namespace explorer {
namespace {

int verbs_calls(const Post& post) {
  if (post.api != Post::Api::wr) return 1;
  int calls = 2;
  for (const Request& request : post.requests) {
    calls += 1 + int{request.has_data()} + int{request.destination >= 0};
  }
  return calls;
}

}  // namespace

int verbs_calls(const Program& program, size_t actions) {
  int calls = 0;
  for (size_t i = 0; i < std::min(actions, program.actions.size()); ++i) {
    const Action& action = program.actions[i];
    const auto* call = std::get_if<Call>(&action);
    calls += call ? call->verbs_calls : verbs_calls(std::get<Post>(action));
  }
  return calls;
}

}  // namespace explorer
