#include "efa/address_handles.h"

#include "efa/descriptors.h"

namespace models::efa {

uint16_t AddressHandles::add(const CreateAh& command, std::shared_ptr<Handle> pd) {
  const Key key{command.pd, command.destination};
  if (!numbers_.contains(key)) numbers_.emplace(key, entries_.add(key, std::move(pd)));
  const uint16_t number = numbers_.at(key);
  ++entries_.at(number).users;
  return number;
}

void AddressHandles::remove(const DestroyAh& command) {
  Entry& entry = entries_.at(command.number);
  require(entry.key.first == command.pd, "the handle is another PD's");
  if (--entry.users > 0) return;
  numbers_.erase(entry.key);
  entries_.remove(command.number);
}

const engine::Gid* AddressHandles::destination(uint16_t pd, uint16_t number) const {
  const Entry* entry = entries_.find(number);
  return entry != nullptr && entry->key.first == pd ? &entry->key.second : nullptr;
}

uint16_t AddressHandles::number_of(uint16_t pd, const engine::Gid& address) const {
  const auto found = numbers_.find({pd, address});
  return found == numbers_.end() ? kUnknownSender : found->second;
}

}  // namespace models::efa
