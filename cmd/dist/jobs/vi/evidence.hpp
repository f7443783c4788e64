#pragma once

#include <map>

#include "markov/service/properties.hpp"

// The files of shortest paths, fronts and printed states, and what the terminal shows of them.

namespace dist::jobs {

struct Evidence {
  std::vector<std::string> files;
  std::map<std::size_t, std::string> notes;  // the lines below an answer, by its place
};

// Collective. Writes trace.csv, pareto.csv and printed.csv; any later ones are trace-2.csv and so
// on.
Evidence write_evidence(Comm& comm, const std::string& folder, const problem::Properties& all);

}  // namespace dist::jobs
