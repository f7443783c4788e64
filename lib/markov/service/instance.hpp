#pragma once

#include <string>

#include "markov/input/named_model.hpp"
#include "markov/service/settings.hpp"

namespace dist::problem {

// What is known of a model besides its arrays, which the solver may take away.
struct Instance {
  mdp::Objective natural = mdp::Objective::minimize;  // for costs; maximize for rewards
  mdp::ModelSize size;                                // of the whole
  double uniform_rate = 0;                            // positive for a continuous-time model
  formats::StateBlock states;
  formats::Names actions;
  std::optional<formats::TableReading> reading;
  std::vector<std::string> warnings;
  std::vector<bool> is_goal;  // for each state of the block, if a goal was known when it was read
  std::optional<mdp::Index> initial;  // if the model names one
};

struct LoadedModel {
  mdp::Model block;
  Instance instance;
};

using Admit = decltype(formats::ModelRequest::admit);
using OnExploring = decltype(formats::ModelRequest::on_exploring);

// Collective. Reads or generates this rank's block, unless a callback throws.
LoadedModel load_model(
    Comm& comm, const Settings& settings, std::uint64_t seed, const Admit& admit,
    const OnExploring& on_exploring = [](std::int64_t) {},
    const std::function<void()>& pause = [] {});

// Collective. Counts a model from any source.
LoadedModel take_model(Comm& comm, formats::NamedModel model);

double memory_for_a_rank(const Settings& settings, const mdp::ModelSize& whole,
                         double reading_bytes, int ranks);
// Refuses a model that this machine cannot hold and solve. It refers to its arguments.
Admit admit_if_it_fits(const Comm& comm, const Settings& settings);

// "100 states and 1,200 transitions"
std::string counts_of(const mdp::ModelSize& size);

}  // namespace dist::problem
