// Colour refinement proposes which variables must trade places if two given ones do, as in the
// search for a graph's automorphisms (McKay, 1981). Comparing the terms then proves it.

#include "markov/input/prism/reduce/symmetry.hpp"

#include <bit>
#include <numeric>

#include "base/random.hpp"
#include "markov/input/prism/reduce/term_graph.hpp"
#include "markov/logic/term.hpp"

namespace dist::prism {
namespace {

using Colours = TermGraph::Colours;
using Swap = std::vector<int>;  // for each variable, its partner or itself

class SymmetrySearch {
 public:
  SymmetrySearch(const Program& program, const Observations& observed)
      : program_(program),
        observed_(observed),
        graph_(program, observed),
        count_(static_cast<int>(program.variables.size())),
        is_taken_(count_) {}

  // A formula may tie symmetries together. But its text may also hide one, so it comes second.
  std::vector<SymmetricBlocks> run() {
    std::vector<SymmetricBlocks> found;
    search_under(graph_.root(), found);
    search_under(graph_.top(), found);
    return found;
  }

 private:
  void search_under(int node, std::vector<SymmetricBlocks>& found) {
    under_ = node;
    colours_.clear();
    for (const Variable& variable : program_.variables) {
      colours_.push_back(scramble(scramble(variable.low) + variable.high) +
                         static_cast<int>(variable.type));
    }
    colours_ = stable(colours_);
    for (int first = 0; first < count_; ++first) {
      if (is_taken_[first] || program_.variables[first].field.mask == 0) continue;
      const std::vector<std::vector<int>> blocks = blocks_with(first);
      if (blocks.empty()) continue;
      SymmetricBlocks& fields = found.emplace_back();
      for (const std::vector<int>& block : blocks) {
        fields.emplace_back();
        for (const int variable : block) {
          is_taken_[variable] = true;
          fields.back().push_back(program_.variables[variable].field);
        }
      }
    }
  }

  // Swaps of one block with each of the others give every order of them.
  std::vector<std::vector<int>> blocks_with(int first) {
    std::vector<Swap> swaps;
    std::vector<std::vector<int>> blocks;
    for (int other = first + 1; other < count_ && budget_ > 0; ++other) {
      if (is_taken_[other] || colours_[other] != colours_[first]) continue;
      swaps.push_back(propose(first, other));
      std::vector<std::vector<int>> more = as_blocks(swaps);
      if (more.empty() || !is_symmetry(swaps.back())) {
        swaps.pop_back();
      } else {
        blocks = std::move(more);
      }
    }
    return blocks;
  }

  // Empty unless each swap moves the same block to one of its own, and nothing else.
  std::vector<std::vector<int>> as_blocks(std::span<const Swap> swaps) const {
    std::vector<std::vector<int>> blocks(1);
    int bits = 0;
    for (int k = 0; k < count_; ++k) {
      const auto moves = [&](const Swap& swap) { return swap[k] != k; };
      if (swaps.size() == 1 ? swaps[0][k] <= k : !std::ranges::all_of(swaps, moves)) continue;
      blocks[0].push_back(k);
      bits += std::popcount(program_.variables[k].field.mask);
    }
    for (const Swap& swap : swaps) {
      std::size_t moved = 0;
      for (int k = 0; k < count_; ++k) {
        if (swap[swap[k]] != k || colours_[swap[k]] != colours_[k]) return {};
        moved += swap[k] != k ? 1 : 0;
      }
      if (moved != 2 * blocks[0].size()) return {};
      std::ranges::transform(blocks[0], std::back_inserter(blocks.emplace_back()),
                             [&](int k) { return swap[k]; });
    }
    std::vector<bool> is_used = is_taken_;
    for (const std::vector<int>& block : blocks) {
      for (const int k : block) {
        if (is_used[k]) return {};
        is_used[k] = true;
      }
    }
    if (bits == 0 || bits > 64) return {};
    return blocks;
  }

  Colours stable(Colours colours) {
    const auto distinct = [](const Colours& some) {
      return std::set(some.begin(), some.end()).size();
    };
    for (std::size_t before = 0; budget_ > 0 && distinct(colours) > before;) {
      before = distinct(colours);
      colours = graph_.refined(colours, under_);
      budget_ -= under_ + 8 * count_;
    }
    return colours;
  }

  Swap propose(int a, int b) {
    const auto marked = [&](int one, int other) {
      Colours colours = colours_;
      colours[one] = 1;
      colours[other] = 2;
      return stable(std::move(colours));
    };
    const Colours there = marked(a, b), back = marked(b, a);
    Swap swap(count_);
    std::iota(swap.begin(), swap.end(), 0);
    for (int k = 0; k < count_; ++k) {
      for (int other = k + 1; swap[k] == k && there[k] != back[k] && other < count_; ++other) {
        if (swap[other] == other && there[k] == back[other]) std::swap(swap[k], swap[other]);
      }
    }
    return swap;
  }

  bool is_symmetry(const Swap& swap) {
    const std::vector<int> images = graph_.images(swap);
    budget_ -= graph_.size();
    const auto is_kept = [&](const Expr* formula) { return keeps(*formula, swap, images); };
    for (int k = 0; k < count_; ++k) {
      const Variable &one = program_.variables[k], &other = program_.variables[swap[k]];
      if (std::tie(one.type, one.low, one.high) != std::tie(other.type, other.low, other.high))
        return false;
    }
    return images[graph_.root()] == graph_.root() &&
           std::ranges::all_of(observed_.formulas, is_kept);
  }

  // A formula may be symmetric in meaning only, as a=b & b=c is.
  bool keeps(const Expr& expr, const Swap& swap, std::span<const int> images) {
    if (images[graph_.node_of(expr)] == graph_.node_of(expr)) return true;
    if (expr.op == Op::variable || --budget_ < 0) return false;
    std::set<int> siblings;
    if (expr.op == Op::all || expr.op == Op::any) {
      for (const ExprPtr& operand : expr.operands) siblings.insert(graph_.node_of(*operand));
    }
    const auto is_kept = [&](const ExprPtr& operand) {
      return siblings.contains(images[graph_.node_of(*operand)]) || keeps(*operand, swap, images);
    };
    return std::ranges::all_of(expr.operands, is_kept) || keeps_in_every_state(expr, swap);
  }

  bool keeps_in_every_state(const Expr& expr, const Swap& swap) {
    const Support support = Terms(program_.words).support_of(expr);
    const auto is_read = [&](int k) { return program_.variables[k].field.of(support.data()) != 0; };
    std::vector<int> read;
    auto work = static_cast<double>(expr.size);
    for (int k = 0; k < count_; ++k) {
      if (!is_read(k) && !is_read(swap[k])) continue;
      read.push_back(k);
      work *= static_cast<double>(program_.variables[k].high - program_.variables[k].low + 1);
    }
    if (expr.type == Type::real || work > static_cast<double>(budget_) / 4) return false;
    std::vector<Word> state(program_.words), swapped = state;
    for (auto digit = read.begin(); digit != read.end(); budget_ -= expr.size) {
      try {
        if (evaluate(expr, state.data()) != evaluate(expr, swapped.data())) return false;
      } catch (const InputError&) {
        return false;
      }
      for (digit = read.begin(); digit != read.end(); ++digit) {
        const Variable& variable = program_.variables[*digit];
        const bool is_last = variable.value_in(state.data()) == variable.high;
        const Word next = is_last ? 0 : variable.field.of(state.data()) + 1;
        variable.field.set(state.data(), next);
        program_.variables[swap[*digit]].field.set(swapped.data(), next);
        if (!is_last) break;
      }
    }
    return true;
  }

  const Program& program_;
  const Observations& observed_;
  TermGraph graph_;
  int count_;                        // of the variables
  std::int64_t budget_ = 4'000'000;  // in visits of a term, which is some hundredths of a second
  int under_ = 0;                    // the node whose terms give the colours
  Colours colours_;
  std::vector<bool> is_taken_;
};

}  // namespace

std::vector<SymmetricBlocks> find_symmetries(const Program& program, const Observations& observed) {
  return SymmetrySearch(program, observed).run();
}

}  // namespace dist::prism
