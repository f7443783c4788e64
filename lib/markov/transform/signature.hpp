#pragma once

#include "markov/model/block.hpp"

namespace dist::markov {

// What a state does, in terms of the names of its successors' classes: the set of its rows, each a
// reward and a probability for each class. One object serves state after state.
class Signature {
 public:
  using Name = std::uint64_t;
  // Probabilities lose their last bits, so that 0.1 + 0.2 equals 0.3. This is their relative error.
  static constexpr double error = 0x1p-47;

  struct Move {
    Name name;
    double probability;
    Index slot;  // of a state with that name
  };
  struct Row {
    Name hash;
    double reward;
    Index first, count;  // among the moves
  };

  // `rewards` has one for each row, or is empty.
  void read(const Block& graph, std::span<const double> rewards, std::span<const Name> names,
            Index state);

  // Both are in an order that depends on nothing but the signature.
  std::span<const Row> rows() const { return rows_; }
  std::span<const Move> moves_of(const Row& row) const {
    return std::span{moves_}.subspan(row.first, row.count);
  }
  Name hash() const;
  // Signatures that append the same words are equal.
  void append_to(std::vector<Name>& words) const;

 private:
  Row read_row(const Block& graph, std::span<const Name> names, Index row, double reward);

  Array<Row> rows_;
  Array<Move> moves_;
};

}  // namespace dist::markov
