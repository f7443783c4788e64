#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/mdp/model_file.hpp"

namespace dist::formats {

// Collective. For each state of the block, whether the request calls it terminal.
std::vector<bool> find_terminal(Comm& comm, const ModelRequest& request, const Names& states,
                                Range block);

// Turns rows as a file gave them into a block that keeps mdp::Model's invariants. The reader puts
// them straight into the block's arrays, where they are checked and compacted in place.
class BlockBuilder {
 public:
  // For a message on a row, or on a state without rows.
  struct Place {
    std::string where;   // the file, or file and line
    std::string remedy;  // if the reader knows a better one than the usual
  };
  using Locator = std::function<Place(mdp::Index state, std::optional<mdp::Index> action)>;

  // `model` has its names, total_states and first_state. `size` is the block's, as in the file.
  BlockBuilder(NamedModel& model, const mdp::ModelSize& size, std::vector<bool> terminal,
               bool normalize, Locator locate);

  // To be filled before the first row is added.
  std::span<mdp::Index> next_states() { return std::span(block_.next_state).subspan(spare_); }
  std::span<double> probabilities() { return std::span(block_.probability).subspan(spare_); }

  // Rows come in the order of their entries, and by ascending action within a state.
  void add_row(mdp::Index action, Range entries, double payoff);
  void end_state();
  void finish();

 private:
  mdp::Index state() const { return block_.first_state + block_.states(); }
  double checked_sum(mdp::Index action, std::span<const mdp::Index> next,
                     std::span<const double> chances) const;
  void sort(std::span<mdp::Index> next, std::span<double> chances);
  void keep(mdp::Index next, double chance);
  void end_row(mdp::Index action, double payoff);
  [[noreturn]] void refuse(mdp::Index action, std::string_view subject, std::string_view fault,
                           std::string_view remedy) const;
  [[noreturn]] void refuse(std::optional<mdp::Index> action, std::string_view cause,
                           std::string_view remedy) const;

  NamedModel& model_;
  mdp::Model& block_;
  std::vector<bool> terminal_;
  bool normalize_;
  Locator locate_;
  std::int64_t spare_;  // room before the file's entries, for the terminal states' self-loops
  mdp::Index kept_ = 0;
  std::vector<std::pair<mdp::Index, double>> sorted_;
};

}  // namespace dist::formats
