#pragma once

// A model that is spread over the ranks, a piece on each. All of these are collective.

#include "learn/objectives/model.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::ps {

// Takes pieces whose features ascend and are disjoint, and moves them so that a lower rank's come
// before a higher one's.
learn::Model order_pieces(Comm& comm, learn::Model piece);

// The part of the model that has these features, which ascend.
learn::Model select_features(Comm& comm, const learn::Model& piece,
                             std::span<const learn::Feature> wanted);

// The part of the model that these rows need.
learn::Model select_features(Comm& comm, const learn::Model& piece, const learn::Examples& rows);

// The whole model, on every rank.
learn::Model gather_model(Comm& comm, const learn::Model& piece);

}  // namespace dist::ps
