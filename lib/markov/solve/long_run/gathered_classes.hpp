#pragma once

#include "markov/solve/long_run/class_model.hpp"

namespace dist::markov {

// Copies of classes that span ranks, each on the rank of its leader.
class GatheredClasses {
 public:
  // Collective. Every rank that has a member of a class must choose it.
  GatheredClasses(const LongRun& question, const Classes& classes, std::span<const Index> chosen);

  // Puts each into `model`, and calls visit(leader, states) with the graph's numbers of its states.
  void for_each(ClassModel& model,
                const std::function<void(Index, std::span<const Index>)>& visit) const;

 private:
  struct Row {
    Bounds reward;
    double speed;
    Index leader, state, origin, transitions;
    std::size_t first = 0;
  };

  std::vector<Row> rows_;  // by leader, then by state
  std::vector<Index> next_;
  std::vector<double> chances_;
};

}  // namespace dist::markov
