#pragma once

#include "markov/check/multi/oracle.hpp"

namespace dist::markov::multi {

using Columns = std::vector<std::shared_ptr<const Column>>;

// A run draws one of the columns at its start, and then follows it.
struct Mixture {
  Columns columns;
  Figures shares;

  mpq_class cost(std::size_t aim) const;
};

// Column generation (Dantzig and Wolfe, 1960). A linear program mixes the policies that are known.
// Its prices weigh the aims for the oracle, which gives a further policy, and a bound on all.
class Generation {
 public:
  // The least value lies from `lower` to `upper`, which the mixture does not exceed.
  struct Optimum {
    mpq_class lower, upper;
    Mixture mixture;
  };
  using IsEnough = std::function<bool(const Optimum&)>;
  enum class Limits { met, impossible, undecided };

  Generation(Oracle& oracle, std::span<const Aim> aims) : oracle_(oracle), aims_(aims) {}

  // If they can be met, `mixture` does, and `columns` has its policies among others.
  Limits meet_limits(Columns& columns, Mixture& mixture);
  // The least weighted cost within the limits, which some mixture of the columns must meet. It
  // ends once it is enough, or the oracle is too imprecise to go on.
  Optimum minimise(const Figures& weights, Columns& columns, const IsEnough& is_enough);

 private:
  // The weighted cost must not exceed a bound from `low` to `high`, plus an excess * direction.
  struct Demand {
    Figures weights;
    mpq_class low, high, direction;
    bool is_limit = true, is_strict = false;
  };

  std::vector<Demand> limits() const;
  bool add_first_columns(std::span<const Demand> limits, Columns& columns);
  Optimum least_excess(std::span<const Demand> demands, Columns& columns,
                       const IsEnough& is_enough);
  Figures mix(std::span<const Demand> demands, const Columns& columns, Optimum& optimum) const;
  std::shared_ptr<const Column> column_for(const Figures& weights);
  static std::optional<Figures> secant_prices(std::span<const Demand> demands, Columns columns,
                                              const Mixture& mixture);
  void smooth(std::span<const Demand> demands, const Optimum& optimum, Figures& prices) const;

  Oracle& oracle_;
  std::span<const Aim> aims_;
};

}  // namespace dist::markov::multi
