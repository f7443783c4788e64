#pragma once

#include <fmt/core.h>

#include <variant>

#include "base/config/schema.hpp"

namespace dist::config {

// The keys that the library shares with the command. Each ties a member of `Typed`, which a service
// reads, to one of the public struct `Given`. Typed::declare(Schema&) returns the table.
template <class Typed, class Given>
class Fields {
 public:
  template <class... T>
  using MemberOf = std::variant<std::optional<T> Given::*..., Words Given::*>;
  struct Field {
    const Option* option;
    MemberOf<std::string, double, std::int64_t, bool> given;
    std::function<void(Typed&, const Words&)> store;
  };

  Fields(Schema& schema, Typed& typed) : schema_(schema), typed_(typed) {}

  // As Schema::add.
  template <class T>
  Option& add(const std::string& name, auto member, auto given, const Kind<T>& kind,
              std::string help) {
    Option& option = schema_.add(name, typed_.*member, kind, std::move(help));
    const auto store = [member, parse = kind.parse](Typed& typed, const Words& words) {
      detail::store(typed.*member, words, parse);
    };
    fields_.push_back({&option, given, store});
    return option;
  }

  // Declared once, since that takes longer than solving a small model.
  static const std::vector<Field>& all() {
    static Schema schema;
    static Typed defaults;
    static const Fields table = defaults.declare(schema);
    return table.fields_;
  }

  // Each value goes through its kind's parser, and so gets the checks and messages of a flag.
  static Typed read(const Given& given) {
    const Settings settings = settings_in(given);
    Typed typed;
    for (const Field& field : all()) {
      if (!settings.contains(field.option->key)) continue;
      field.option->check(settings);
      field.store(typed, settings.at(field.option->key).words);
    }
    return typed;
  }

  // To compare with another rank's.
  static std::string text(const Given& given) {
    std::string text;
    for (const auto& [key, setting] : settings_in(given)) {
      for (const std::string& word : setting.words) text += fmt::format("{}={}\n", key, word);
    }
    return text;
  }

 private:
  static Words words_of(const Words& list) { return list; }
  static Words words_of(const auto& value) {
    return value ? Words{fmt::format("{}", *value)} : Words{};
  }
  static Settings settings_in(const Given& given) {
    Settings settings;
    for (const Field& field : all()) {
      Words words = std::visit([&](auto member) { return words_of(given.*member); }, field.given);
      if (!words.empty()) settings[field.option->key].words = std::move(words);
    }
    return settings;
  }

  Schema& schema_;
  Typed& typed_;
  std::vector<Field> fields_;
};

}  // namespace dist::config
