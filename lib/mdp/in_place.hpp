#pragma once

#include <span>

#include "mdp/slots.hpp"

namespace dist::mdp {

// One Gauss-Seidel sweep over a part of `order`, the block's states, with self-loops divided out.
//
// A value of NaN is not known yet, and a step there counts as staying put. One sweep outwards
// from the goal thus estimates every value, where a constant start would be forgotten only at the
// pace of the chain's steps backwards.
void sweep_in_place(const Model& model, Slots slots, std::span<const Index> order, Range part,
                    double discount, double surcharge, std::span<double> values);

// Whether every action of the block's state stays put. It is then worth its least cost for ever.
bool is_absorbing(const Model& model, Slots slots, Index state);

double least_cost(const Model& model, Index state);

}  // namespace dist::mdp
