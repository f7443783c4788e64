#include "markov/solve/methods/goal_order.hpp"

#include "markov/model/subdomain.hpp"
#include "markov/solve/harness.hpp"
#include "support/catch.hpp"

namespace dist::markov::testing {
namespace {

// Sure steps left and up, at a cost of 1, to a free corner. Cell c is state c * stride.
Mdp grid(Index width, Index height, Index stride) {
  const Index cells = width * height;
  const auto step_to = [&](Index cell, double cost) {
    return Choice{cost, {{cell * stride % cells, 1}}};
  };
  Mdp whole(cells);
  whole[0] = {step_to(0, 0)};
  for (Index cell = 1; cell < cells; ++cell) {
    std::vector<Choice>& choices = whole[cell * stride % cells];
    if (cell % width > 0) choices.push_back(step_to(cell - 1, 1));
    if (cell >= width) choices.push_back(step_to(cell - width, 1));
  }
  return whole;
}

}  // namespace

TEST_CASE("where steps are sure, the estimate is exact however the ranks cut the model") {
  constexpr double discount = 0.999;
  const Index width = GENERATE(1, 150), height = 160, stride = GENERATE(1, 77);
  const int ranks = GENERATE(1, 2, 7);
  CAPTURE(width, stride, ranks);
  const Mdp whole = grid(width, height, stride);

  const Solution estimate = joined(ranks, [&](Comm& comm) {
    Group group(comm);
    const Subdomain part(group, block_of_model(whole, comm.rank(), ranks));
    Iterate iterate(part, {.discount = discount});
    if (const auto order = order_from_goals(iterate, Thresholds{}.least_mean_depth)) {
      estimate_values(iterate, *order);
    }
    const std::span<const double> values = iterate.values();
    return Solution{
        .table = {1, {values.begin(), values.end()}, std::vector<Index>(values.size())}};
  });

  std::vector<double> exact(whole.size());
  for (Index cell = 0; cell < width * height; ++cell) {
    const int steps = cell % width + cell / width;
    exact[cell * stride % whole.size()] = (1 - std::pow(discount, steps)) / (1 - discount);
  }
  CHECK(largest_difference(estimate.table.values, exact) < 1e-9);
}

}  // namespace dist::markov::testing
