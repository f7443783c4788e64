#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <span>
#include <type_traits>
#include <utility>

namespace dist {

// Memory that grows without a copy: once it is large, the kernel moves its pages.
class Pages {
 public:
  Pages() = default;
  Pages(Pages&& other) noexcept { *this = std::move(other); }
  Pages& operator=(Pages&& other) noexcept {
    std::swap(start_, other.start_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Pages();

  void* start() const { return start_; }
  std::size_t bytes() const { return bytes_; }
  // With `has_headroom`, it grows by enough that appending takes constant time in the mean.
  void grow_to(std::size_t least_bytes, bool has_headroom);

 private:
  void* start_ = nullptr;
  std::size_t bytes_ = 0;
};

// A vector for data whose final size is unknown and may be most of the machine's memory. Unlike
// std::vector it never holds two copies, and reserves at most a quarter more than it needs.
template <class T>
class Array {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;

  Array() = default;
  explicit Array(std::size_t size) { resize(size); }
  Array(std::initializer_list<T> items) { append(items); }
  Array(const Array& other) { assign(other); }
  Array(Array&& other) noexcept { swap(other); }
  Array& operator=(Array other) noexcept {
    swap(other);
    return *this;
  }
  ~Array() = default;

  bool operator==(const Array& other) const { return std::ranges::equal(*this, other); }
  bool empty() const { return size_ == 0; }
  std::size_t capacity() const { return pages_.bytes() / sizeof(T); }
  T& back() { return end()[-1]; }
  const T& back() const { return end()[-1]; }
  std::size_t size() const { return size_; }
  T* data() { return static_cast<T*>(pages_.start()); }
  const T* data() const { return static_cast<const T*>(pages_.start()); }
  T& operator[](std::size_t index) { return data()[index]; }
  const T& operator[](std::size_t index) const { return data()[index]; }
  T* begin() { return data(); }
  T* end() { return data() + size_; }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size_; }

  // Returns the new items, which are not initialised.
  T* extend(std::size_t count) {
    size_ += count;
    if (size_ * sizeof(T) > pages_.bytes()) pages_.grow_to(size_ * sizeof(T), true);
    return end() - count;
  }
  void push_back(T item) { *extend(1) = item; }
  void append(std::span<const T> items) { std::ranges::copy(items, extend(items.size())); }
  void assign(std::span<const T> items) {
    resize(items.size());
    std::ranges::copy(items, begin());
  }
  void reserve(std::size_t size) {
    if (size > capacity()) pages_.grow_to(size * sizeof(T), false);
  }
  // New items are not initialised, and their pages stay untouched.
  void resize(std::size_t size) {
    reserve(size);
    size_ = size;
  }

 private:
  void swap(Array& other) noexcept {
    pages_ = std::move(other.pages_);
    std::swap(size_, other.size_);
  }

  Pages pages_;
  std::size_t size_ = 0;
};

}  // namespace dist
