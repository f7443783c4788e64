#pragma once

#include <string>
#include <vector>

#include "markov/input/matrices/matrix_model.hpp"

// Each format of stored matrices: the function that opens it, then the files of its folder or the
// pattern of its one file. The function gets their paths in that order, and reads headers only.
#define DIST_MODEL_FORMATS(FORMAT)                                                     \
  FORMAT(open_dense, "*.npz")                                                          \
  FORMAT(open_petsc, "P.bin", "g.bin")                                                 \
  FORMAT(open_scipy, "P.npz", "cost.npy")                                              \
  FORMAT(open_scipy, "P.npz", "reward.npy")                                            \
  FORMAT(open_spaceship, "P_data.npy", "P_indices.npy", "P_indptr.npy", "P_shape.npy", \
         "parameters.npz")

namespace dist::formats {

#define DIST_DECLARE_FORMAT(open, ...) MatrixModel open(const std::vector<std::string>& files);
DIST_MODEL_FORMATS(DIST_DECLARE_FORMAT)  // NOLINT(readability-redundant-declaration)
#undef DIST_DECLARE_FORMAT

}  // namespace dist::formats
