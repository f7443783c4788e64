#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "markov/model/block.hpp"
#include "markov/model/builder.hpp"
#include "markov/model/controller.hpp"
#include "markov/solve/types.hpp"

namespace dist::markov {

// A rank's block of a model, with the payoffs to use for it.
struct Subject {
  const Model& model;
  std::span<const double> payoffs;  // for each row
  double uniform_rate = 0;          // positive for a continuous-time model

  // Its costs are the payoffs, whatever their sense.
  Block block() const {
    Block view(model);
    view.cost = payoffs;
    return view;
  }
};

// A policy to evaluate, in place of the best one.
struct GivenPolicy {
  // For each state of the block. Under a finite horizon there may be one such run for each stage,
  // from the last stage to the first.
  std::vector<Index> actions;
  std::int64_t stages = 1;
  std::function<FaultSite(Index state, std::optional<Index> action)> locate;
  std::optional<PolicyTable> table;  // in place of the actions, if those cannot say it
};

// What is asked of a model. All but the policy and the goal is the same on every rank.
struct Request {
  Problem problem;
  Options options;
  double discount_rate = 0;  // takes the discount's place in continuous time
  std::optional<Index> initial;
  std::optional<GivenPolicy> policy;
  // For each state of the block. If given, the value is the probability of reaching these states,
  // and of `problem` only the objective counts.
  std::optional<std::vector<bool>> goal;
  // Under a finite horizon, for each state of the block: its value after the last stage.
  std::optional<std::vector<double>> terminal_values;
  // Under a finite horizon, in place of the model's: the payoffs of the block's rows at a stage,
  // with the worst infinity where one is unavailable. It may throw on some ranks only.
  std::function<std::vector<double>(std::int64_t stage)> stage_payoffs;
};

}  // namespace dist::markov
