#include "runner/record/value.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.hpp"

namespace dist::record {
namespace {

using Json = nlohmann::ordered_json;

Json exported(const Value& value) {
  switch (value.type()) {
    case Value::Type::null: return nullptr;
    case Value::Type::boolean: return value.boolean();
    case Value::Type::integer: return value.integer();
    case Value::Type::real: return value.number();
    case Value::Type::text: return value.text();
    case Value::Type::list:
    case Value::Type::object: break;
  }
  const bool is_list = value.type() == Value::Type::list;
  Json json = is_list ? Json::array() : Json::object();
  for (std::size_t i = 0; i < value.items().size(); ++i) {
    (is_list ? json[i] : json[value.keys()[i]]) = exported(value.items()[i]);
  }
  return json;
}

Value imported(const Json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return json.get<std::int64_t>();
  if (json.is_number()) return json.get<double>();
  if (json.is_string()) return json.get<std::string>();
  if (json.is_null()) return {};
  Value value = json.is_array() ? Value::list() : Value::object();
  for (auto item = json.begin(); item != json.end(); ++item) {
    json.is_array() ? value.push(imported(*item)) : value.set(item.key(), imported(*item));
  }
  return value;
}

std::string dumped(const Value& value, int indent) {
  return exported(value).dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

Value Value::object(Fields fields) {
  Value value;
  value.type_ = Type::object;
  for (const auto& [key, item] : fields) value.set(key, item);
  return value;
}

Value Value::list() { return std::vector<Value>(); }

Value& Value::set(std::string_view key, Value value) {
  type_ = Type::object;
  const auto found = std::ranges::find(keys_, key);
  if (found == keys_.end()) {
    keys_.emplace_back(key);
    items_.push_back(std::move(value));
  } else {
    items_[found - keys_.begin()] = std::move(value);
  }
  return *this;
}

Value& Value::push(Value value) {
  type_ = Type::list;
  items_.push_back(std::move(value));
  return *this;
}

std::int64_t Value::integer(std::int64_t fallback) const {
  if (type_ == Type::real && std::abs(real_) < 0x1p63) return std::llround(real_);
  return type_ == Type::integer ? integer_ : fallback;
}

double Value::number(double fallback) const {
  if (type_ == Type::integer) return static_cast<double>(integer_);
  return type_ == Type::real ? real_ : fallback;
}

const Value& Value::operator[](std::string_view key) const {
  static const Value null;
  const auto found = std::ranges::find(keys_, key);
  return found == keys_.end() ? null : items_[found - keys_.begin()];
}

bool Value::operator==(const Value& other) const {
  if (type_ != other.type_) return is_number() && other.is_number() && number() == other.number();
  return integer_ == other.integer_ && real_ == other.real_ && text_ == other.text_ &&
         keys_ == other.keys_ && items_ == other.items_;
}

std::string to_json(const Value& value) { return dumped(value, -1); }
std::string to_indented_json(const Value& value) { return dumped(value, 2); }

Value parse_json(std::string_view text, std::string_view where) {
  const auto limit_depth = [&](int depth, Json::parse_event_t /*event*/, Json& /*parsed*/) {
    if (depth > 64) throw InputError(where, "the JSON is nested more than 64 deep", "");
    return true;
  };
  try {
    return imported(Json::parse(text, limit_depth));
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    throw InputError(where, message.substr(message.find("] ") + 2, 200),
                     "the file is damaged; restore it from a copy");
  }
}

std::string to_plain_text(const Value& value) {
  const bool plain = value.is_null() || value.type() == Value::Type::text;
  return plain ? value.text() : to_json(value);
}

}  // namespace dist::record
