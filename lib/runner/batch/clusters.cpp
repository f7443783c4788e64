#include "runner/batch/clusters.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/strings.hpp"
#include "runner/launch/process.hpp"
#include "runner/record/folder.hpp"

namespace dist::batch {
namespace {

void add_listed(Clusters& clusters, std::string_view list) {
  for (const std::string& name : split(list, ',')) {
    if (!name.empty()) clusters.insert(name);
  }
}

// `text` holds options in any quoting: that of a script, or of a TOML list.
void add_named_in(Clusters& clusters, std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return std::string_view("=\"'\\[]\t").find(c) != std::string::npos; },
      ' ');
  std::vector<std::string> words = split(text, ' ');
  std::erase(words, "");
  for (std::size_t k = 0; k < words.size(); ++k) {
    const std::string& word = words[k];
    if (word == "-M" || word == "--clusters" || word == "--cluster") {
      if (k + 1 < words.size()) add_listed(clusters, words[k + 1]);
    } else if (word.starts_with("-M")) {
      add_listed(clusters, word.substr(2));
    }
  }
}

}  // namespace

Clusters clusters_asked_for(const std::vector<std::string>& options) {
  Clusters clusters;
  add_named_in(clusters, joined(options, " "));
  for (const char* variable : {"SBATCH_CLUSTERS", "SLURM_CLUSTERS"})
    add_listed(clusters, launch::environment_variable(variable).value_or(""));
  return clusters;
}

Clusters clusters_of_scripts(const std::string& folder, const record::Value& submission) {
  Clusters clusters;
  for (const record::Value& name : submission["script_clusters"].items())
    clusters.insert(name.text());
  if (!submission["script_clusters"].is_null()) return clusters;

  // Earlier versions kept only the keys, and the script that they submitted.
  for (const record::Value& assignment : submission["assignments"].items()) {
    if (assignment.text().starts_with("slurm.extra")) add_named_in(clusters, assignment.text());
  }
  const std::string script = record::path_in(folder, "job.sh");
  for (const std::string& line : split(is_file(script) ? read_file(script) : "", '\n')) {
    if (line.starts_with("#SBATCH -M") || line.starts_with("#SBATCH --cluster"))
      add_named_in(clusters, line);
  }
  return clusters;
}

}  // namespace dist::batch
