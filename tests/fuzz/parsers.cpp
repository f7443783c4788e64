// Feeds bytes to the parser that DIST_FUZZ_PARSER names. A dist::Error is a proper refusal;
// any other exception, a crash or a broken invariant is a finding.

#include <zip.h>

#include <cmath>
#include <cstdlib>
#include <map>
#include <stdexcept>

#include "jobs/registry.hpp"
#include "learn/data/dataset.hpp"
#include "markov/check/checker.hpp"
#include "markov/input/model_file.hpp"
#include "markov/input/prism/origin.hpp"
#include "markov/input/solution.hpp"
#include "parallel/comm/threads.hpp"
#include "runner/record/checkpoint.hpp"
#include "runner/run/experiment.hpp"
#include "runner/run/plan.hpp"
#include "support/scratch.hpp"

using namespace dist;

namespace {

void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

// One input stands for several files, each after a line "#file NAME".
std::map<std::string, std::string_view> files_in(std::string_view bytes) {
  constexpr std::string_view mark = "\n#file ";
  std::map<std::string, std::string_view> files;
  for (std::size_t at = bytes.find(mark); at != std::string_view::npos;) {
    bytes.remove_prefix(at + mark.size());
    at = bytes.find(mark);
    const std::string_view part = bytes.substr(0, at);
    const std::size_t name_end = part.find('\n');
    if (name_end == std::string_view::npos) continue;
    files.emplace(part.substr(0, name_end), part.substr(name_end + 1));
  }
  return files;
}

// Mutating a finished archive would only ever break its checksums.
std::string write_npz(const std::string& path,
                      const std::map<std::string, std::string_view>& files) {
  zip_t* archive = zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
  for (const auto& [name, bytes] : files) {
    zip_source_t* source = zip_source_buffer(archive, bytes.data(), bytes.size(), 0);
    const zip_int64_t index = zip_file_add(archive, name.c_str(), source, 0);
    if (index < 0) zip_source_free(source);
    zip_set_file_compression(archive, index, bytes.size() % 16 == 0 ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                             1);
  }
  if (zip_close(archive) != 0) zip_discard(archive);
  return path;
}

void check_invariants(const markov::Model& block) {
  for (Index state = 0; state < block.states(); ++state) {
    require(block.first_row[state] < block.first_row[state + 1], "a state has no row");
  }
  for (Index row = 0; row < block.rows(); ++row) {
    double sum = 0;
    Index previous = -1;
    for (const Index i : block.transitions_of(row)) {
      const Index next = block.next_state[i];
      require(previous < next && next < block.total_states, "next states are out of order");
      require(block.probability[i] > 0, "a probability is not positive");
      previous = next;
      sum += block.probability[i];
    }
    require(std::abs(sum - 1) < 1e-9 && std::isfinite(block.payoff[row]), "a row is unsound");
  }
}

// What one rank accepts, three must read alike.
void read_model(const std::string& path) {
  const formats::ModelRequest request{.path = path, .normalize = true};
  const auto payoffs_on = [&](int ranks) {
    std::vector<double> payoffs;
    for (const auto& model :
         run_ranks(ranks, [&](Comm& comm) { return read_model(comm, request); })) {
      check_invariants(model.block);
      payoffs.insert(payoffs.end(), model.block.payoff.begin(), model.block.payoff.end());
    }
    return payoffs;
  };
  const std::vector<double> alone = payoffs_on(1);
  try {
    require(payoffs_on(3) == alone, "the rank count changes the model");
  } catch (const Error& error) {
    throw std::logic_error(error.what());
  }
}

void read_model_folder(const ScratchFolder& scratch, std::string_view bytes,
                       const std::vector<std::string>& names) {
  auto files = files_in(bytes);
  for (const std::string& name : names) {
    if (name.ends_with(".npz")) {
      write_npz(scratch.path(name), files);
    } else {
      scratch.write(name, files[name]);
      files.erase(name);
    }
  }
  read_model(scratch.folder());
}

void read_experiment(const std::string& path) {
  config::Experiment experiment = config::read_experiment(path);
  const std::vector<jobs::JobType> types = jobs::job_types();
  const jobs::JobType* type = run::job_of(experiment, types);
  if (type == nullptr) return;
  const run::Plan plan(*type, std::move(experiment), {});
  plan.run_at(plan.run_count() - 1, "run");
}

// The model comes first, and then "#file properties". A long search or solve is cut short.
void check_prism(Comm& comm, std::string_view bytes) {
  prism::Model model({"model", std::string(bytes.substr(0, bytes.find("\n#file ")))},
                     prism::Source{"properties", std::string(files_in(bytes)["properties"])}, {});
  const std::vector<prism::Property> properties = model.properties({});
  const std::vector<int> rewards = prism::rewards_needed(properties);
  int calls = 0;
  const auto give_up_after = [&](int most) {
    if (++calls > most) throw RunError("", "enough");
  };
  prism::Successors successors(model.program(), {.rewards = rewards, .poll = [&] {
                                                   give_up_after(0);
                                                   return Demand::carry_on;
                                                 }});
  const markov::Space space = markov::explore(
      comm, successors,
      {.on_progress = [&](std::int64_t states) { give_up_after(states > 2000 ? 0 : 100); }});
  space.group->listen([&] {
    give_up_after(100);
    return Demand::carry_on;
  });
  prism::ProgramOrigin origin(model.program(), successors, space);
  const logic::LabelledModel labelled = origin.model_for(properties);
  markov::SolverContext context = markov::context_for(labelled, {}, 1'000'000);
  markov::Curves curves(labelled);
  for (const prism::Property& property : properties) curves.add(*property.expr);
  for (const prism::Property& property : properties) {
    const Bounds bounds =
        check_property(comm, labelled, *property.expr, {}, context, &curves).bounds;
    require(bounds.low <= bounds.high, "an answer's bounds are out of order");
  }
}

void parse(std::string_view parser, std::string_view bytes) {
  const ScratchFolder scratch;
  Comm comm = solo_comm();
  if (parser == "transitions") {
    read_model(scratch.write("model.csv", bytes));
  } else if (parser == "petsc") {
    read_model_folder(scratch, bytes, {"P.bin", "g.bin"});
  } else if (parser == "scipy") {
    read_model_folder(scratch, bytes, {"cost.npy", "P.npz"});
  } else if (parser == "spaceship") {
    read_model_folder(
        scratch, bytes,
        {"P_data.npy", "P_indices.npy", "P_indptr.npy", "P_shape.npy", "parameters.npz"});
  } else if (parser == "dense") {
    read_model(write_npz(scratch.path("model.npz"), files_in(bytes)));
  } else if (parser == "solution") {
    const std::string path = scratch.write(bytes.starts_with('\x93') ? "a.npy" : "a.csv", bytes);
    read_values(comm, path, formats::StateBlock{{0, 2}, 2, {}});
  } else if (parser == "libsvm" || parser == "training-table") {
    const std::string path = scratch.write(parser == "libsvm" ? "data" : "data.csv", bytes);
    formats::read_training_data(comm, {{path}}, bytes.size() % 2 == 0);
  } else if (parser == "prism") {
    check_prism(comm, bytes);
  } else if (parser == "experiment") {
    read_experiment(scratch.write("experiment.toml", bytes));
  } else if (parser == "checkpoint") {
    record::Checkpoint::open(comm, scratch.write("checkpoint.bin", bytes)).read<double>("values");
  } else {
    throw std::logic_error("DIST_FUZZ_PARSER is not the name of a folder in tests/fuzz/inputs");
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  const char* parser = std::getenv("DIST_FUZZ_PARSER");
  try {
    parse(parser != nullptr ? parser : "", {bytes, size});
    return 0;
  } catch (const Error&) {
    return 0;
  }
}
