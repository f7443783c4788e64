#pragma once

#include "markov/model/block.hpp"

namespace dist::markov {

// One Gauss-Seidel sweep over a part of `order`, the block's states, with self-loops divided out.
//
// A value of NaN is not known yet, and a step there counts as staying put. One sweep outwards
// from the goal thus estimates every value, where a constant start would be forgotten only at the
// pace of the chain's steps backwards.
void sweep_in_place(const Block& block, std::span<const Index> order, Range part, double discount,
                    double extra_cost, std::span<double> values);

}  // namespace dist::markov
