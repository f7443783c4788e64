#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/control.hpp"
#include "formats/text/options.hpp"
#include "markov/input/labels.hpp"
#include "markov/model/builder.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::formats {

struct ModelRequest {
  std::string path;
  std::vector<std::string> terminal;  // labels; any actions that these states have are dropped
  bool normalize = false;
  // Called before memory is taken, and may throw. It gets the whole model's size, as far as that is
  // known, and the bytes that all ranks together need while they read it.
  std::function<void(const markov::ModelSize&, double reading_bytes)> admit = [](auto&&...) {};
  Poll poll = [] { return Demand::carry_on; };

  // For a table only.
  TableOptions layout;
  std::map<std::string, std::string> columns;  // for a role, its column
  bool needs_payoffs = true;                   // if not, a table without them has costs of 0

  std::vector<std::string> goal;  // labels, like `terminal`
  // The process then goes on from a goal that has rows, and a table keeps NamedModel::ended.
  bool for_properties = false;

  // For the PRISM language only, where a terminal or goal state is given by a label or a condition.
  std::map<std::string, std::string> constants;
  std::string rewards;  // a structure's name or number; empty for the first
  // Sees this rank's count of states many times a second, and may throw.
  std::function<void(std::int64_t)> on_progress = [](std::int64_t) {};
};

inline constexpr std::string_view end_label = "(end)";  // of the states that a table adds

struct NamedModel {
  markov::Model block;
  Names states;                                       // of the block
  Names actions;                                      // all of them
  markov::Sense objective = markov::Sense::minimize;  // for costs; maximize for rewards
  // Positive for a model given by rates. The block is then its chain, uniformised at this rate,
  // and payoffs are for a unit of time.
  double uniform_rate = 0;
  std::optional<TableReading> reading;
  std::vector<std::string> warnings;
  std::vector<bool> is_goal;     // for each state of the block, if the request has a goal
  std::optional<Index> initial;  // if the file names exactly one
  // The states in which an episode can both end and go on, in order and on all ranks. The model's
  // last states are their terminal copies, to which the transitions that are marked done lead.
  std::vector<Index> ended;
  bool has_mean_payoffs = false;  // some row of the block pays more for one outcome than another
};

// Collective. Which states of the block have these labels. `key` is "terminal" or "goal".
std::vector<bool> find_states(Comm& comm, const std::string& path, std::string_view key,
                              const std::vector<std::string>& labels, const Names& states,
                              Range block);

// Collective. How to build a block of this model: which of its states are terminal, and what a
// message calls its states and actions. The result refers to `model`.
markov::BuildOptions build_options(Comm& comm, const ModelRequest& request, const NamedModel& model,
                                   Range block);

}  // namespace dist::formats
