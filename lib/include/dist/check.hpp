#pragma once

#include <array>
#include <cstdint>
#include <dist/controller.hpp>
#include <dist/model.hpp>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace dist {

// The keys of `dist vi-solve` that go with properties, with its meanings and defaults.
struct CheckOptions {
  std::map<std::string, std::string> constants = {};  // as they would be typed: {{"p", "1/3"}}
  std::string properties = {};                        // a file of them
  bool states = false;                                // also answer for every state
  bool reached = false;  // the same, for just those that the policy reaches

  // A policy to evaluate.
  std::optional<Controller> policy = {};
  std::string policy_file = {};

  std::optional<double> tolerance = {};
  std::optional<double> absolute_tolerance = {};
  std::optional<std::int64_t> max_iterations = {};
  bool reduce = true;

  // For a table or arrays.
  std::optional<std::string> initial = {};
  FileKeys keys = {};

  int ranks = 1;  // threads, where there is no communicator
  StopCheck should_stop = {};
};

// The states of a checked model, in the order that Model::read() gives them.
struct CheckedStates {
  struct Variable {
    std::string name;
    bool is_boolean = false;
    std::vector<std::int64_t> values;  // for each state
  };

  std::vector<Variable> variables;  // of a model in the PRISM language
  std::vector<std::string> labels;  // of any other
  std::vector<std::string> action_labels;
};

// The answer to one property. It is the same on every rank.
struct DIST_API Answer {
  enum class Type { boolean, integer, real };

  std::string name;  // its own, or else its number in the file, or else its text
  std::string text;
  std::map<std::string, double> constants;  // of those with a range, the ones that it uses
  Type type = Type::real;                   // a truth value is 0 or 1
  // At the initial state. The exact value lies from `lower` to `upper`.
  double value = 0, lower = 0, upper = 0;
  // Of multi with two =?: the corners of the front. There, and where no policy meets the thresholds
  // beside a =?, the three figures above are NaN.
  std::vector<std::array<double, 2>> pareto;
  std::vector<std::string> warnings;  // about the model

  // These need CheckOptions::states. The answers of one call share `states`.
  std::vector<double> values;        // NaN in a state that the policy does not cover
  std::vector<std::int32_t> policy;  // the likeliest first action; -1 where there is none
  Controller controller;             // the whole policy, by memory and then state
  std::shared_ptr<const CheckedStates> states;

  // Its value in each state.
  const std::vector<std::int64_t>& variable(const std::string& variable_name) const;
};

// Collective. Answers PRISM properties, from one exploration. `model` is the path of any format
// that `dist vi-solve` reads, or a text in the PRISM language. A property is its text, or its name
// or number in CheckOptions::properties; an empty list asks for all of that file. A property
// has an answer for each value of a constant with a range, such as {"T", "0:10:100"}.
DIST_API std::vector<Answer> check(const std::string& model,
                                   const std::vector<std::string>& properties,
                                   const CheckOptions& options = {}, const Communicator& comm = {});

DIST_API Answer check(const std::string& model, const std::string& property,
                      const CheckOptions& options = {}, const Communicator& comm = {});

// Without this, {"first", "second"} could also be a string between two pointers.
inline std::vector<Answer> check(const std::string& model,
                                 std::initializer_list<std::string> properties,
                                 const CheckOptions& options = {}, const Communicator& comm = {}) {
  return check(model, std::vector(properties), options, comm);
}

}  // namespace dist
