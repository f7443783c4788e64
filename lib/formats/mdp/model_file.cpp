#include "formats/mdp/model_file.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "collective/agree.hpp"
#include "core/files.hpp"
#include "core/strings.hpp"
#include "core/units.hpp"
#include "formats/mdp/matrix_model.hpp"
#include "formats/mdp/table.hpp"
#include "formats/numpy/npy.hpp"

namespace dist::formats {
namespace {

using Files = std::vector<std::string>;

struct Layout {
  Files files;
  MatrixModel (*open)(const Files&) = nullptr;  // none for a table
};

Layout folder_layout(const std::string& folder) {
  std::vector<Layout> known{
      {{"P.bin", "g.bin"}, open_petsc},
      {{"P.npz", "cost.npy"}, open_scipy},
      {{"P.npz", "reward.npy"}, open_scipy},
      {{"P_data.npy", "P_indices.npy", "P_indptr.npy", "P_shape.npy", "parameters.npz"},
       open_spaceship},
  };
  std::vector<Layout> complete;
  Files descriptions;
  std::string fault = "the folder holds no model";
  for (Layout& layout : known) {
    const Files names = layout.files;
    for (std::string& file : layout.files)
      file.insert(0, folder.ends_with('/') ? folder : folder + '/');
    const auto missing = std::ranges::find_if_not(layout.files, is_file);
    if (missing == layout.files.end()) {
      complete.push_back(layout);
      descriptions.push_back(joined(names, " + "));
    } else if (missing != layout.files.begin()) {
      fault = fmt::format("the folder has {} but no {}", names[0],
                          names[missing - layout.files.begin()]);
    }
  }
  if (complete.size() > 1) {
    throw InputError(folder, "the folder holds several models: " + joined(descriptions, ", and "),
                     "give each a folder of its own");
  }
  if (complete.empty()) {
    throw InputError(folder, fault,
                     "a model folder has P.bin and g.bin, or P.npz and cost.npy or reward.npy, or "
                     "a spaceship set; for a table or a .npz, name the file itself");
  }
  return complete[0];
}

Layout layout_of(const std::string& path) {
  if (is_folder(path)) return folder_layout(path);
  const std::string name = lowercase(InputFile(path).path());
  if (name.ends_with(".bin") || name.ends_with(".npy")) {
    throw InputError(path, "is only a part of a model", "name the folder that holds all its files");
  }
  return {{path}, name.ends_with(".npz") ? open_dense : nullptr};
}

}  // namespace

NamedModel read_model(Comm& comm, const ModelRequest& request) {
  const Layout layout = agree(comm, [&] { return layout_of(request.path); });
  if (layout.open == nullptr) return read_transitions(comm, request);
  MatrixModel matrices = agree(comm, [&] { return layout.open(layout.files); });
  NamedModel model = read_matrices(comm, matrices, request);
  // Last, since a model that is too large is refused without being read.
  for (const std::string& file : layout.files) {
    if (lowercase(file).ends_with(".npz")) check_stored_arrays(comm, file);
  }
  return model;
}

void check_index_limits(const std::string& source, const mdp::ModelSize& size, int ranks) {
  if (size.states > mdp::max_index) {
    throw InputError(source,
                     fmt::format("the model has {} states, and the limit is {}",
                                 format_count(size.states), format_count(mdp::max_index)),
                     "");
  }
  if (size.transitions / ranks > mdp::max_index) {
    throw InputError(
        source,
        fmt::format("a rank would hold {} transitions, and the limit is {}",
                    format_count(size.transitions / ranks), format_count(mdp::max_index)),
        "use more ranks");
  }
}

}  // namespace dist::formats
