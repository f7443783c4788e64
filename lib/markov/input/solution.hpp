#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "markov/input/labels.hpp"
#include "markov/model/controller.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::formats {

struct CsvLayout;

// A rank's block of the states, and what they are called.
struct StateBlock {
  Range range;
  std::int64_t total_states = 0;
  Names names;
};

struct SolutionBlock {
  const StateBlock& states;
  const Names& action_names;
  std::int64_t horizon = 0;  // 0 where there are no stages
  // For each state of the block; with a horizon, stage after stage from the last to the first.
  std::span<const double> values;
  std::span<const Index> actions;
  std::optional<std::span<const double>> gains = {};  // under `average`
};

// Their names, each after a comma. A variable gains a _ if another column has its name.
std::string variable_columns(const std::vector<std::string>& variables,
                             const std::set<std::string>& other_columns);
// Takes the columns of the states' variables out of a table like solution.csv, so that no other is
// mistaken for them. Returns those that it has, in the variables' order.
std::vector<std::size_t> take_variable_columns(CsvLayout& layout, const Names& states);
// The columns of solution.csv that say which state a row is for, and their cells.
std::string state_header(const Names& states, bool has_gain = false);
void append_state(std::string& text, const Names& states, Index state);

enum class SolutionFormat { csv, npy };

// Collective. Each file appears whole or not at all.
// Returns the files' names: solution.csv; or values.npy and policy.npy, with gains.npy if there
// are gains, and states.csv and actions.csv for the labels of a table.
std::vector<std::string> write_solution(Comm& comm, const std::string& folder,
                                        const SolutionBlock& solution, SolutionFormat format);

// Collective. The same for sorted lines. They are arrays only if they have every state at every
// stage.
std::vector<std::string> write_policy(Comm& comm, const std::string& folder,
                                      const StateBlock& states, const Names& action_names,
                                      const markov::PolicyTable& table, SolutionFormat format,
                                      std::optional<std::span<const double>> gains = {});

// The path itself, or of a run folder, its solution.csv or else its file named `array`.
std::string solution_file(const std::string& path, const std::string& array);

// Collective. The state with this label, which is the value of `key`.
Index find_state(Comm& comm, const StateBlock& states, const std::string& label,
                 std::string_view key);

struct EarlierValues {
  std::vector<double> values;  // for each state of the block; 0 for one that the file lacks
  std::int64_t missing = 0;    // such states, on all ranks
};

// Collective. Reads a run folder, a .npy of values, or a table, which is matched by label.
EarlierValues read_values(Comm& comm, const std::string& path, const StateBlock& states);

}  // namespace dist::formats
