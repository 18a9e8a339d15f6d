// The table of objects, with this firmware's statuses.
#pragma once

#include "connectx/command.h"
#include "engine/object_table.h"

namespace models::connectx {

[[noreturn]] inline void refuse_object(engine::TableError error, const char* reason) {
  using enum engine::TableError;
  throw Refusal{error == Full    ? CommandStatus::LimitExceeded
                : error == InUse ? CommandStatus::BadResourceState
                                 : CommandStatus::BadResource,
                reason};
}

template <typename Object>
using ObjectTable = engine::ObjectTable<Object, refuse_object>;
using engine::Handle;

}  // namespace models::connectx
