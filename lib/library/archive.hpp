#pragma once

// Objects as bytes. A Writer and a Reader have the same call, so that one list of an object's
// fields serves both.

#include <cstdint>
#include <cstring>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>

namespace dist::library {

template <class T>
concept Scalar = std::is_arithmetic_v<T> || std::is_enum_v<T>;

class Writer {
 public:
  // `kind` names the object and its format, as in "model 1".
  explicit Writer(std::string_view kind) : bytes_(kind) {}

  void operator()(const auto&... fields) { (put(fields), ...); }
  std::string finish() &&;

 private:
  template <Scalar T>
  void put(T value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  template <std::ranges::sized_range R, class T = std::ranges::range_value_t<R>>
  void put(const R& items) {
    put(std::uint64_t{items.size()});
    if constexpr (Scalar<T> && std::ranges::contiguous_range<R>) {
      bytes_.append(reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T));
    } else {
      for (const auto& item : items) put(item);
    }
  }

  std::string bytes_;
};

class Reader {
 public:
  // Refuses bytes that are damaged, or of another kind.
  Reader(std::string_view kind, std::string_view bytes);

  void operator()(auto&... fields) { (get(fields), ...); }

  bool has_more() const { return !left_.empty(); }

  template <class T>
  T next() {
    T value{};
    get(value);
    return value;
  }

 private:
  const char* take(std::size_t count);

  template <Scalar T>
  void get(T& value) {
    std::memcpy(&value, take(sizeof value), sizeof value);
  }
  template <class T>
  void get(std::optional<T>& value) {
    value = next<bool>() ? std::optional(next<T>()) : std::nullopt;
  }
  template <std::ranges::sized_range R, class T = std::ranges::range_value_t<R>>
  void get(R& items) {
    items.resize(next<std::uint64_t>());
    if constexpr (Scalar<T> && std::ranges::contiguous_range<R>) {
      const std::size_t size = items.size() * sizeof(T);
      if (size > 0) std::memcpy(items.data(), take(size), size);
    } else {
      for (auto&& item : items) item = next<T>();
    }
  }

  std::string_view left_;
};

}  // namespace dist::library
