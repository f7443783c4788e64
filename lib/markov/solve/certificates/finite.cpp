#include <cmath>

#include "markov/solve/certificates/criteria.hpp"
#include "markov/solve/certificates/logit_rounding.hpp"
#include "markov/solve/loop.hpp"

namespace dist::markov {
namespace {

// Backward induction is exact but for rounding, which each stage discounts and adds to.
class Finite final : public Rule {
 public:
  Finite(Session& session, Iterate& iterate)
      : session_(session),
        iterate_(iterate),
        rounding_(iterate.block(), iterate.relative_rounding(), session.problem().temperature) {
    // Only a checkpoint has stages to go on from: an earlier solution cannot shorten the induction.
    const Snapshot& start = session.start();
    if (start.iterations > 0) table_ = start.table;
    if (start.table.stages > 0 && (start.iterations > 0 || session.problem().terminal_magnitude)) {
      std::ranges::transform(std::span{start.table.values}.last(iterate.values().size()),
                             iterate.values().begin(),
                             [&](double value) { return session.signed_value(value); });
    }
    table_.values.reserve(session.problem().horizon * iterate.values().size());
    table_.actions.reserve(table_.values.capacity());
    for (const double value : table_.values) magnitude_ = std::max(magnitude_, std::abs(value));
    magnitude_ = iterate.group().max(magnitude_);
  }

  Verdict judge(const Residual& residual) override {
    const Problem& problem = session_.problem();
    if (table_.stages < problem.horizon) {
      magnitude_ = std::max(magnitude_, residual.backed_up.magnitude());
      for (const double value : iterate_.backed_up()) {
        table_.values.push_back(session_.signed_value(value));
      }
      const std::vector<Index> actions = iterate_.actions();
      table_.actions.insert(table_.actions.end(), actions.begin(), actions.end());
      ++table_.stages;
    }
    const double steps = std::min(static_cast<double>(table_.stages), 1 / (1 - problem.discount));
    const double largest = std::max(magnitude_, problem.terminal_magnitude.value_or(0));
    Verdict verdict{steps * rounding_.of(problem.temperature > 0 ? 2 * largest : largest),
                    session_.target_for(rounding_.scale(magnitude_))};
    if (table_.stages == problem.horizon) {
      const bool proven = std::isfinite(magnitude_) && verdict.error_bound <= verdict.target;
      verdict.stop = proven ? Stop::converged : Stop::precision_limit;
    }
    return verdict;
  }

  std::optional<Stop> advance(const Residual& /*residual*/, Chooser& /*chooser*/) override {
    iterate_.advance(1, 0);
    return std::nullopt;
  }

  Solution finish(Stop stop) override { return session_.finish(stop, std::move(table_)); }
  const Table* checkpoint() const override { return &table_; }

 private:
  Session& session_;
  Iterate& iterate_;
  LogitRounding rounding_;
  Table table_;
  double magnitude_ = 0;  // of all stages' values
};

}  // namespace

Solution solve_finite(Session& session, const Block& block) {
  const Problem& problem = session.problem();
  Iterate iterate(block, {.discount = problem.discount, .temperature = problem.temperature},
                  session.options().thresholds);
  Finite rule(session, iterate);
  return run_loop(session, iterate, rule, false);
}

}  // namespace dist::markov
