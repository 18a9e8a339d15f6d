// The objects of one kind, by the numbers that a card's firmware gives them.
#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>

namespace models::engine {

enum class TableError : uint8_t { Full, InUse, NoSuchObject };

enum class Numbering : uint8_t {
  Round,  // A late packet or event for a destroyed object then seldom finds a new one.
  LowestFree,
};

// `refuse` throws the vendor's refusal of the command. An object that depends on another keeps a
// share() of it, which prevents its removal.
template <typename Object, void (&refuse)(TableError error, const char* reason)>
class ObjectTable {
 public:
  ObjectTable(uint32_t first, uint32_t end, Numbering numbering = Numbering::Round)
      : first_(first), end_(end), next_(first), numbering_(numbering) {}

  // Adds Object(number, arguments...).
  template <typename... Arguments>
  uint32_t add(Arguments&&... arguments) {
    if (objects_.size() >= end_ - first_) refuse(TableError::Full, "no number is free");
    if (numbering_ == Numbering::LowestFree) next_ = first_;
    while (objects_.contains(next_)) advance();
    const uint32_t number = next_;
    objects_.emplace(number,
                     std::make_shared<Object>(number, std::forward<Arguments>(arguments)...));
    advance();
    return number;
  }

  void remove(uint32_t number) {
    if (share(number).use_count() != 1) refuse(TableError::InUse, "the object is in use");
    objects_.erase(number);
  }

  Object* find(uint32_t number) const {
    const auto found = objects_.find(number);
    return found == objects_.end() ? nullptr : found->second.get();
  }

  // These two refuse the command if there is no such object.
  Object& at(uint32_t number) const { return *share(number); }
  const std::shared_ptr<Object>& share(uint32_t number) const {
    const auto found = objects_.find(number);
    if (found == objects_.end()) refuse(TableError::NoSuchObject, "no object has that number");
    return found->second;
  }

  auto begin() const { return objects_.begin(); }
  auto end() const { return objects_.end(); }

 private:
  void advance() { next_ = next_ + 1 == end_ ? first_ : next_ + 1; }

  uint32_t first_;
  uint32_t end_;
  uint32_t next_;
  Numbering numbering_;
  std::unordered_map<uint32_t, std::shared_ptr<Object>> objects_;
};

// An object that is only a number, such as a protection domain or a doorbell page.
struct Handle {
  explicit Handle(uint32_t /*number*/) {}
};

}  // namespace models::engine
