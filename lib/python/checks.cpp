#include "python/checks.hpp"

#include "python/controllers.hpp"

namespace pydist {
namespace {

using WordPairs = std::vector<std::pair<std::string, std::string>>;

py::tuple arrays_of(dist::Answer& answer) {
  return py::make_tuple(array_of(std::move(answer.values)), array_of(std::move(answer.policy)),
                        fields_of(std::move(answer.controller)));
}

dist::CheckOptions check_options(const py::dict& given, const WordPairs& file_keys,
                                 const std::optional<Moves>& policy) {
  dist::CheckOptions options{.keys = {file_keys.begin(), file_keys.end()}};
  if (policy) options.policy = controller_from(*policy);
  Keywords keys(given);
  keys.take("policy", options.policy_file);
  keys.take("reached", options.reached);
  keys.take("constants", options.constants);
  keys.take("properties", options.properties);
  keys.take("states", options.states);
  keys.take("tolerance", options.tolerance);
  keys.take("absolute_tolerance", options.absolute_tolerance);
  keys.take("max_iterations", options.max_iterations);
  keys.take("reduce", options.reduce);
  keys.take("initial", options.initial);
  keys.take("ranks", options.ranks);
  keys.refuse_others();
  return options;
}

// The fields of pydist.Answer that all answers of a call share.
py::dict shared_fields(const dist::CheckedStates& states) {
  const py::dict variables;
  for (const auto& [name, is_boolean, values] : states.variables) {
    const py::object array = array_of(values);
    variables[py::str(name)] = is_boolean ? array.attr("astype")("bool") : array;
  }
  return py::dict(py::arg("variables") = variables, py::arg("labels") = states.labels,
                  py::arg("action_labels") = states.action_labels);
}

// The warnings, what the answers share, and a tuple for each.
py::tuple check(const std::string& model,
                const std::variant<std::string, std::vector<std::string>>& asked,
                dist::CheckOptions options, const dist::Communicator& comm) {
  LongCall call;
  options.should_stop = call.stop_check();
  std::vector<dist::Answer> answers = call.run([&] {
    if (asked.index() == 1) return dist::check(model, std::get<1>(asked), options, comm);
    std::vector<dist::Answer> one;
    one.push_back(dist::check(model, std::get<0>(asked), options, comm));
    return one;
  });
  py::list found;
  for (dist::Answer& answer : answers) {
    const py::object arrays = options.states ? arrays_of(answer) : py::tuple();
    found.append(py::make_tuple(
        answer.name, answer.text, answer.constants, static_cast<int>(answer.type),
        std::array{answer.value, answer.lower, answer.upper}, answer.pareto, arrays));
  }
  return py::make_tuple(answers[0].warnings,
                        options.states ? shared_fields(*answers[0].states) : py::dict(), found);
}

}  // namespace

void bind_checks(py::module_& module) {
  py::class_<dist::CheckOptions>(module, "CheckOptions").def(py::init(&check_options));
  module.def("check", check);
}

}  // namespace pydist
