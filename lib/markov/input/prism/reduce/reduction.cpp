#include "markov/input/prism/reduce/reduction.hpp"

#include <bit>

namespace dist::prism {

std::optional<Reduction> Reduction::find(const Program& program,
                                         std::span<const Property> properties) {
  const std::optional<Observations> observed = observations_of(properties);
  if (!observed) return std::nullopt;
  Reduction reduction;
  reduction.words_ = program.words;
  reduction.liveness_ = find_liveness(program, *observed);
  for (const SymmetricBlocks& blocks : find_symmetries(program, *observed))
    reduction.symmetries_.emplace_back(blocks);
  if (reduction.liveness_.empty() && reduction.symmetries_.empty()) return std::nullopt;
  return reduction;
}

void Reduction::apply(std::span<Word> states) {
  const std::size_t words = words_;
  for (const Liveness& liveness : liveness_) {
    const Field control = liveness.control;
    for (Word* state = states.data(); state < states.data() + states.size(); state += words) {
      const Word* live = &liveness.live[control.of(state) * words];
      for (std::size_t w = 0; w < words; ++w) state[w] &= live[w];
    }
  }
  for (SortedBlocks& blocks : symmetries_) {
    for (std::size_t first = 0; first < states.size(); first += words) blocks.sort(&states[first]);
  }
}

std::vector<Word> Reduction::live_bits(const Word* state) const {
  std::vector<Word> bits(words_, ~Word{0});
  for (const auto& [control, live] : liveness_) {
    for (std::size_t w = 0; w < words_; ++w) bits[w] &= live[control.of(state) * words_ + w];
  }
  return bits;
}

Reduction::SortedBlocks::SortedBlocks(const SymmetricBlocks& blocks) : keys(blocks.size()) {
  for (const std::vector<Field>& block : blocks) {
    int place = 0;
    for (std::size_t k = block.size(); k-- > 0; place += std::popcount(block[k].mask)) {
      const auto adjoins = [&](const std::vector<Field>& fields) {
        return fields[k].word == fields[k + 1].word &&
               fields[k].shift == fields[k + 1].shift + std::popcount(fields[k + 1].mask);
      };
      if (block[k].mask == 0) continue;
      if (k + 1 < block.size() && block[k + 1].mask != 0 && std::ranges::all_of(blocks, adjoins)) {
        runs.back().field.mask |= block[k].mask << (place - runs.back().place);
      } else {
        runs.push_back({block[k], place});
      }
    }
  }
  runs_a_block = runs.size() / blocks.size();
}

// A step moves few blocks, so an insertion sort has little to do.
void Reduction::SortedBlocks::sort(Word* state) {
  const Run* run = runs.data();
  std::size_t first_moved = keys.size();
  for (std::size_t block = 0; block < keys.size(); ++block) {
    Word key = 0;
    for (const Run* end = run + runs_a_block; run < end; ++run)
      key |= run->field.of(state) << run->place;
    std::size_t place = block;
    for (; place > 0 && keys[place - 1] > key; --place) keys[place] = keys[place - 1];
    keys[place] = key;
    if (place < block) first_moved = std::min(first_moved, place);
  }
  run = runs.data() + first_moved * runs_a_block;
  for (std::size_t block = first_moved; block < keys.size(); ++block) {
    for (const Run* end = run + runs_a_block; run < end; ++run)
      run->field.set(state, keys[block] >> run->place & run->field.mask);
  }
}

}  // namespace dist::prism
