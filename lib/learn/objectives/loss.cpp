#include "learn/objectives/loss.hpp"

#include <array>
#include <string>

#include "base/error.hpp"

namespace dist::learn {

// Each line names a type that a file of losses/ defines.
constexpr std::array listed_losses{
    &loss_instance<struct LogisticLoss>, &loss_instance<struct SoftmaxLoss>,
    &loss_instance<struct SquaredLoss>,  &loss_instance<struct PoissonLoss>,
    &loss_instance<struct GammaLoss>,    &loss_instance<struct SquaredHingeLoss>,
};

std::vector<const Loss*> all_losses() {
  std::vector<const Loss*> losses;
  losses.reserve(listed_losses.size());
  for (const auto instance : listed_losses) losses.push_back(&instance());
  return losses;
}

const Loss& loss_named(std::string_view name) {
  std::string names;
  for (const Loss* loss : all_losses()) {
    if (loss->name() == name) return *loss;
    names += (names.empty() ? "" : ", ") + std::string(loss->name());
  }
  throw InputError("train.loss", "there is no loss named " + std::string(name),
                   "use one of " + names);
}

const Loss& loss_with_outputs(const Loss& loss, int outputs) {
  return loss.labels() == Labels::classes && outputs == 1 ? loss_instance<LogisticLoss>() : loss;
}

}  // namespace dist::learn
