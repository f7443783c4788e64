#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace dist::record {

// A JSON value, which nlohmann-json parses and prints. Using its own type would add 4 s to the
// build of each of some 50 sources. Objects keep their keys in order. Reading never throws: what is
// missing or of another type reads as null, and so as the fallback.
//
//   Value result = Value::object({{"states", 100}, {"method", "auto"}});
//   result.set("gain", 0.5);
//   summary["seconds"]["work"].number();
class Value {
 public:
  enum class Type { null, boolean, integer, real, text, list, object };
  using Fields = std::initializer_list<std::pair<std::string_view, Value>>;

  Value() = default;
  template <std::integral T>
  Value(T value)
      : type_(std::same_as<T, bool> ? Type::boolean : Type::integer),
        integer_(static_cast<std::int64_t>(value)) {}
  Value(double value) : type_(Type::real), real_(value) {}  // written as null unless finite
  Value(std::string value) : type_(Type::text), text_(std::move(value)) {}
  Value(std::string_view value) : Value(std::string(value)) {}
  Value(const char* value) : Value(std::string(value)) {}
  template <class T>
  Value(const std::optional<T>& value) : Value(value ? Value(*value) : Value()) {}
  template <class T>
  Value(const std::vector<T>& items) : type_(Type::list), items_(items.begin(), items.end()) {}

  static Value object(Fields fields = {});
  static Value list();

  Value& set(std::string_view key, Value value);  // adds or replaces a field; returns *this
  Value& push(Value value);

  Type type() const { return type_; }
  bool is_null() const { return type_ == Type::null; }
  bool is_number() const { return type_ == Type::integer || type_ == Type::real; }

  bool boolean() const { return type_ == Type::boolean && integer_ != 0; }
  std::int64_t integer(std::int64_t fallback = 0) const;
  double number(double fallback = 0) const;
  const std::string& text() const { return text_; }
  // A list's items, or an object's values in the order of keys().
  const std::vector<Value>& items() const { return items_; }
  const std::vector<std::string>& keys() const { return keys_; }
  const Value& operator[](std::string_view key) const;

  bool operator==(const Value& other) const;

 private:
  Type type_ = Type::null;
  std::int64_t integer_ = 0;
  double real_ = 0;
  std::string text_;
  std::vector<Value> items_;
  std::vector<std::string> keys_;
};

// On one line, or indented; with no final newline. Bytes that are not UTF-8 become U+FFFD.
std::string to_json(const Value& value);
std::string to_indented_json(const Value& value);
// Throws an InputError that starts with `where`.
Value parse_json(std::string_view text, std::string_view where);

// Text as it is, null as nothing, and anything else as JSON.
std::string to_plain_text(const Value& value);

}  // namespace dist::record
