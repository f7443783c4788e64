#pragma once

#include <Eigen/SparseCore>

#include "mdp/model.hpp"

namespace dist::mdp {

using SparseView = Eigen::Map<const Eigen::SparseMatrix<double, Eigen::RowMajor, Index>>;

// The block's transition matrix, without a copy.
inline SparseView transitions_of(const Model& model, Index columns) {
  return {model.rows(),
          columns,
          model.transitions(),
          model.first_transition.data(),
          model.next_state.data(),
          model.probability.data()};
}

}  // namespace dist::mdp
