#include "markov/solve/bellman/in_place.hpp"
#include "markov/solve/methods/updater.hpp"

namespace dist::markov {
namespace {

// Sweeps over all actions in place, in the given order.
class GaussSeidel final : public Updater {
 public:
  explicit GaussSeidel(const MethodInputs& inputs) : inputs_(inputs) {}

  Report update(const Residual& residual, double /*wanted*/) override {
    // The backup that proves the bound then takes about a tenth of the time.
    constexpr int sweeps_per_backup = 8;
    Iterate& iterate = inputs_.iterate;
    const Equation& equation = iterate.equation();
    iterate.advance(1, equation.discount * equation.shift_for(residual.change.nearest(0)));
    for (int done = 0; done < sweeps_per_backup || done % inputs_.period != 0; ++done) {
      if (done % inputs_.period == 0) iterate.block().layout->share(iterate.slots());
      sweep_in_place(iterate.block(), inputs_.order, {0, std::ssize(inputs_.order)},
                     equation.discount, iterate.extra_cost(), iterate.slots());
      iterate.block().allow_stop();
    }
    return {};
  }

 private:
  MethodInputs inputs_;
};

}  // namespace

std::unique_ptr<Updater> make_gauss_seidel(const MethodInputs& inputs) {
  return std::make_unique<GaussSeidel>(inputs);
}

}  // namespace dist::markov
