#include "markov/solve/methods/updater.hpp"

namespace dist::markov {
namespace {

// Takes the backup as it is. It converges from any start, so the other methods fall back on it.
class ValueIteration final : public Updater {
 public:
  explicit ValueIteration(const MethodInputs& inputs) : inputs_(inputs) {}

  Report update(const Residual& residual, double /*wanted*/) override {
    Iterate& iterate = inputs_.iterate;
    const Equation& equation = iterate.equation();
    if (equation.has_gain) {
      iterate.advance(equation.damping(), -residual.backed_up.middle());
    } else if (inputs_.period == 1) {
      iterate.advance(1, equation.discount * equation.shift_for(residual.change.nearest(0)));
    } else {
      iterate.advance(1, 0);
      for (int stale = 1; stale < inputs_.period; ++stale) {
        iterate.block().allow_stop();
        iterate.back_up_locally();
        iterate.advance(1, 0);
      }
    }
    return {};
  }

 private:
  MethodInputs inputs_;
};

}  // namespace

std::unique_ptr<Updater> make_value_iteration(const MethodInputs& inputs) {
  return std::make_unique<ValueIteration>(inputs);
}

}  // namespace dist::markov
