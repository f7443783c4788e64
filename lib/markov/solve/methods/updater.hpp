#pragma once

#include <memory>

#include "markov/solve/iterate.hpp"
#include "markov/solve/methods/watchdog.hpp"

namespace dist::markov {

using DecisionLog = std::function<void(std::string_view)>;

// What a method works with. All of it outlives the method.
struct MethodInputs {
  Iterate& iterate;
  const Thresholds& thresholds;
  const DecisionLog& log;
  const Scratch<Index>& order;  // of the block's states; set before a method that sweeps in place
  int period = 1;               // sweeps between exchanges
  bool may_give_way = false;    // to another method, if this one turns out slow
  double mean_depth = 0;        // of the states from a goal, if `order` starts at one
};

// How many times as many sweeps an exact evaluation is worth as usual. Those of implicit rows are
// very cheap, and the evaluation must first form the policy's matrix.
inline double sweep_advantage(const Block& block) { return block.implicit != nullptr ? 16 : 1; }

// A method: what it does to the values between two backups. It may write any finite values.
class Updater {
 public:
  struct Report {
    std::optional<double> slow_rate;  // if it stopped early: what a sweep kept of the residual
    double share_left = 0;            // and what all its sweeps did
    bool has_failed = false;          // it cannot go on with this model
  };

  virtual ~Updater() = default;

  // Collective. `residual` is that of the current values, and the run can end when its width is
  // `wanted`.
  virtual Report update(const Residual& residual, double wanted) = 0;

  // Starts afresh to judge the method's progress. Sweeps get 200 iterations to show any at all.
  // Whether the next update costs far more than a search of the graph.
  virtual bool is_costly() const { return false; }
  virtual Watchdog watch() { return {200, 1.0}; }
  // After a stall. Returns whether the method has become more careful, and is worth another try.
  virtual bool tighten(Watchdog::Verdict /*verdict*/) { return false; }
};

std::unique_ptr<Updater> make_value_iteration(const MethodInputs& inputs);
std::unique_ptr<Updater> make_gauss_seidel(const MethodInputs& inputs);
std::unique_ptr<Updater> make_modified_policy(const MethodInputs& inputs);
std::unique_ptr<Updater> make_policy_iteration(const MethodInputs& inputs);

}  // namespace dist::markov
