// Ownership of what a C library returns.
#pragma once

#include <memory>

namespace conform::agent {

template <class T, class Result>
std::unique_ptr<T, Result (*)(T*)> owned(T* object, Result (*destroy)(T*)) {
  return {object, destroy};
}

}  // namespace conform::agent
