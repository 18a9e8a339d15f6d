// Values that a process shares with the children that it forks.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <new>
#include <optional>
#include <string>

namespace conform::detail {

// It lasts as long as the process, or as the `file` that holds it.
template <class T>
T* make_shared_with_children(std::optional<int> file = {}) {
  if (file && ftruncate(*file, sizeof(T)) != 0) throw std::bad_alloc();
  void* memory = mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE,
                      MAP_SHARED | (file ? 0 : MAP_ANONYMOUS), file.value_or(-1), 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  return static_cast<T*>(memory);  // Zeroed, and not touched until it is used.
}

// Longer text is cut.
template <size_t capacity>
class FixedText {
 public:
  void set(const std::string& text) { text_[text.copy(text_.data(), capacity - 1)] = '\0'; }
  std::string get() const { return text_.data(); }

 private:
  std::array<char, capacity> text_;
};

}  // namespace conform::detail
