#include "markov/input/model_file.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/strings.hpp"
#include "formats/numpy/npy.hpp"
#include "markov/input/matrices/formats.hpp"
#include "markov/input/prism_file.hpp"
#include "markov/input/tables/table.hpp"
#include "parallel/collective/agree.hpp"

namespace dist::formats {
namespace {

using Files = std::vector<std::string>;

struct Format {
  Files files;
  MatrixModel (*open)(const Files&) = nullptr;  // none for a table

  bool is_one_file() const { return files[0].starts_with('*'); }
};

std::vector<Format> known_formats() {
#define DIST_LIST_FORMAT(open, ...) {Files{__VA_ARGS__}, open},
  return {DIST_MODEL_FORMATS(DIST_LIST_FORMAT)};
#undef DIST_LIST_FORMAT
}

Format folder_format(const std::string& folder) {
  std::vector<Format> complete;
  Files choices;
  Files descriptions;
  std::string fault = "the folder holds no model";
  for (Format& format : known_formats()) {
    if (format.is_one_file()) continue;
    const Files names = format.files;
    choices.push_back(joined(names, " + "));
    for (std::string& file : format.files) {
      file.insert(0, folder.ends_with('/') ? folder : folder + '/');
    }
    const auto missing = std::ranges::find_if_not(format.files, is_file);
    if (missing == format.files.end()) {
      complete.push_back(format);
      descriptions.push_back(choices.back());
    } else if (missing != format.files.begin()) {
      fault = fmt::format("the folder has {} but no {}", names[0],
                          names[missing - format.files.begin()]);
    }
  }
  if (complete.size() > 1) {
    throw InputError(folder, "the folder holds several models: " + joined(descriptions, ", and "),
                     "give each a folder of its own");
  }
  if (complete.empty()) {
    throw InputError(folder, fault,
                     "name a table or a .npz itself, or a folder with " + joined(choices, ", or "));
  }
  return complete[0];
}

Format format_of(const std::string& path) {
  if (is_folder(path)) return folder_format(path);
  const std::string name = lowercase(InputFile(path).path());
  for (const Format& format : known_formats()) {
    if (format.is_one_file() && name.ends_with(format.files[0].substr(1))) {
      return {{path}, format.open};
    }
  }
  if (name.ends_with(".bin") || name.ends_with(".npy")) {
    throw InputError(path, "is only a part of a model", "name the folder that holds all its files");
  }
  return {{path}};
}

NamedModel read_stored(Comm& comm, const ModelRequest& request) {
  const Format format = agree(comm, [&] { return format_of(request.path); });
  if (format.open == nullptr) return read_transitions(comm, request);
  const MatrixModel matrices = agree(comm, [&] { return format.open(format.files); });
  NamedModel model = read_matrices(comm, matrices, request);
  // Last, since a model that is too large is refused without being read.
  for (const std::string& file : format.files) {
    if (lowercase(file).ends_with(".npz")) check_stored_arrays(comm, file);
  }
  return model;
}

}  // namespace

NamedModel read_model(Comm& comm, const ModelRequest& request) {
  if (prism::is_prism_file(request.path)) return read_prism(comm, request);
  NamedModel model = read_stored(comm, request);
  if (!request.goal.empty()) {
    model.is_goal =
        find_states(comm, request.path, "goal", request.goal, model.states, model.block.block());
  }
  return model;
}

}  // namespace dist::formats
