#pragma once

#include "markov/model/block.hpp"
#include "markov/solve/bellman/expectation.hpp"

namespace dist::markov {

// The values cost + discount * P V of implicit rows. It finds P V once for each distribution, and
// lays that out by action once for each menu.
class MenuValues {
 public:
  MenuValues(const Block& block, double discount);

  // For each state, the least value and the first row that has it. Returns how many of the rows are
  // others than they were. A chunk of actions is skipped if its least cost and its least
  // expectation together cannot beat the best so far.
  Index find_best(std::span<const double> values, std::span<double> best, std::span<Index> rows);

  // For each row, with the block's sign. One that is unavailable is infinitely bad.
  void q_values(std::span<const double> values, std::span<double> out);
  // out = discount * P V, for the policy that takes each row with its share.
  void expect(std::span<const double> values, std::span<const double> shares,
              std::span<double> out);

 private:
  template <class Visit>
  void for_each_menu(std::span<const double> values, double if_absent, const Visit& visit);

  const Block& block_;
  const Menus& menus_;
  double discount_;
  Expectation<double> expectation_;
  std::vector<double> ahead_, least_ahead_;  // of one menu, by action and by chunk
};

}  // namespace dist::markov
