#pragma once

#include "markov/input/prism/reduce/liveness.hpp"
#include "markov/input/prism/reduce/symmetry.hpp"

namespace dist::prism {

// Turns a state into one that the properties cannot tell from it, and that stands for many: its
// dead variables are at their lower bounds, and its symmetric blocks in order. For one thread.
class Reduction {
 public:
  // Empty if it would change no state.
  static std::optional<Reduction> find(const Program& program,
                                       std::span<const Property> properties);

  // On states that follow each other.
  void apply(std::span<Word> states);
  std::vector<Word> live_bits(const Word* state) const;

 private:
  // Bits that lie side by side in each of some blocks.
  struct Run {
    Field field;
    int place;  // in the block's key
  };
  struct SortedBlocks {
    std::size_t runs_a_block = 0;
    std::vector<Run> runs;
    std::vector<Word> keys;  // of the state at hand

    explicit SortedBlocks(const SymmetricBlocks& blocks);
    void sort(Word* state);
  };

  std::size_t words_ = 1;
  std::vector<Liveness> liveness_;
  std::vector<SortedBlocks> symmetries_;
};

}  // namespace dist::prism
