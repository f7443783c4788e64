#pragma once

#include "markov/solve/long_run/classes.hpp"
#include "markov/solve/long_run/question.hpp"

namespace dist::markov {

// A class by itself, or a rank's part of it.
struct ClassModel {
  Model rows;  // without payoffs; an action is the row's number in the graph that it came from
  std::vector<Bounds> rewards;
  std::vector<double> speeds;

  void clear();
  void end_row(Index origin, Bounds reward, double speed);
  // Appends these states of the graph. number[slot] is what their successors are called here.
  void add(const LongRun& question, const Classes& classes, std::span<const Index> states,
           std::span<const Index> number);
  // As the criteria take it. With a uniform rate, it is uniformised.
  Model with_payoffs(Group& group, double uniform_rate = 0) const;
};

// Collective. Of these states of each rank, which are whole classes. `number` is room for each
// slot.
ClassModel shared_class_model(const LongRun& question, const Classes& classes,
                              std::span<const Index> states, std::span<Index> number);

// What is proven of a class.
struct Gain {
  Bounds bounds;
  // For each state: an action that earns the worse end, and the bias that proves it. They are empty
  // until that end has moved.
  std::vector<Index> actions = {};
  std::vector<double> bias = {};
};

// Collective. For any bias, the gain lies between the least and the greatest of the states' best
// reward plus drift (Odoni's bounds). `graph` views the model, and the bias is for its slots.
void narrow_by_bias(Group& group, const Block& graph, const ClassModel& model,
                    std::span<const double> bias, bool maximize, double rounding, Gain& gain);

// Collective. Takes the bias from the average criterion. Returns whether that met the cap.
bool narrow_as_average(Group& group, ClassModel&& model, const LongRun& question,
                       std::int64_t most_iterations, SolverContext& context, Gain& gain);

}  // namespace dist::markov
