#include <algorithm>
#include <string>
#include <vector>

#include "base/random.hpp"
#include "formats/numpy/npy.hpp"
#include "formats/text/numbers.hpp"
#include "markov/input/matrices/formats.hpp"
#include "markov/input/model_file.hpp"
#include "markov/input/solution.hpp"
#include "parallel/comm/threads.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

using namespace dist;
using namespace dist::formats;

namespace {

const std::string header = "state,action,next_state,probability,cost\n";

std::vector<NamedModel> read_blocks(const ModelRequest& request, int ranks) {
  return run_ranks(ranks, [&](Comm& comm) { return read_model(comm, request); }, {.strict = true});
}

// A line "state action payoff next:chance ..." for each row, with every digit.
std::string spelled(const ModelRequest& request, int ranks) {
  std::string text;
  for (const NamedModel& model : read_blocks(request, ranks)) {
    const markov::Model& block = model.block;
    const Names& states = model.states;
    const Names& actions = model.actions;
    for (Index state = 0; state < block.states(); ++state) {
      for (Index row = block.first_row[state]; row < block.first_row[state + 1]; ++row) {
        text += states[block.first_state + state] + ' ';
        text += block.action[row] == markov::no_action ? "-" : actions[block.action[row]];
        append_number(text += ' ', block.payoff[row]);
        for (const Index i : block.transitions_of(row)) {
          append_number(text += ' ', block.next_state[i]);
          append_number(text += ':', block.probability[i]);
        }
        text += '\n';
      }
    }
  }
  return text;
}

std::string big_endian(std::initializer_list<std::int64_t> numbers, int width) {
  std::string bytes;
  for (const std::int64_t number : numbers) {
    for (int shift = 8 * (width - 1); shift >= 0; shift -= 8)
      bytes += static_cast<char>(number >> shift);
  }
  return bytes;
}

std::string big_endian(std::initializer_list<double> numbers) {
  std::string bytes;
  for (const double number : numbers) bytes += big_endian({std::bit_cast<std::int64_t>(number)}, 8);
  return bytes;
}

}  // namespace

TEST_CASE("words are numbered as their rows appear, and repeats add up") {
  const ScratchFolder scratch;
  const std::string path = scratch.write("model.csv", header +
                                                          "b,go,end,0.25,4\n"
                                                          "a,wait,a,1,1\n"
                                                          "b,go,a,0.5,0\n"
                                                          "a,go,b,1,2\n"
                                                          "b,go,b,0,9\n"
                                                          "b,go,end,0.25,8\n");
  const int ranks = GENERATE(1, 2, 3, 5, 13);
  CHECK(spelled({path, {"end"}}, ranks) ==
        "b go 3 1:0.5 2:0.5\na go 2 0:1\na wait 1 1:1\nend - 0 2:1\n");
  CHECK(spelled({path, {"end", "b"}}, ranks) ==
        "b - 0 0:1\na go 2 0:1\na wait 1 1:1\nend - 0 2:1\n");
}

TEST_CASE("integers are numbered in numeric order, however they are spelled") {
  const ScratchFolder scratch;
  const int ranks = GENERATE(1, 2, 7);
  const std::string integers =
      scratch.write("a.csv", header + "10,1,-3.0,1,0\n9,1,1e1,1,0\n-3,1,9,1,0\n");
  CHECK(spelled({integers}, ranks) == "-3 1 0 1:1\n9 1 0 2:1\n10 1 0 0:1\n");
  const std::string bits = scratch.write("b.csv", header + "1,1,01,1,0\n01,1,1,1,0\n");
  CHECK(spelled({bits}, ranks) == "1 1 0 1:1\n01 1 0 0:1\n");
}

TEST_CASE("neither the order of rows nor the rank count changes a bit of the model") {
  const ScratchFolder scratch;
  Random random(1);
  std::vector<std::string> rows;
  for (int state = 0; state < 200; ++state) {
    for (int i = 0; i < (state < 20 ? 100 : 10); ++i) {
      std::string& row = rows.emplace_back(std::to_string(state));
      append_number(row += ',', random.below(3));
      append_number(row += ',', random.below(20) * 10);
      append_number(row += ',', random.uniform());
      append_number(row += ',', random.uniform());
    }
  }
  const auto write = [&] {
    std::string text = header;
    for (const std::string& row : rows) text.append(row) += '\n';
    return ModelRequest{.path = scratch.write("model.csv", text), .normalize = true};
  };
  const std::string expected = spelled(write(), 1);
  std::ranges::shuffle(rows, random);
  const ModelRequest shuffled = write();
  for (const int ranks : {1, 2, 3, 6, 8}) CHECK((spelled(shuffled, ranks) == expected));
  // The first 20 states hold over half of the transitions.
  CHECK(read_blocks(shuffled, 2)[0].block.states() == 19);
}

TEST_CASE("a fault in a table is named with its line") {
  const ScratchFolder scratch;
  const auto [rows, message] = GENERATE(table<std::string, std::string>({
      {"0,a,0,1,0\n1,a,0,0.5,0\n1,a,1,0.4,0\n",
       ":3: probabilities for state 1, action 'a' sum to 0.9,"},
      {"0,a,0,1.5,0\n0,a,0,-0.5,0\n", ":3: column 4 ('probability'): -0.5 is negative"},
      {"x,a,x,1,0\nx,b,y,1,0\n", ":3: state 'y' has no action"},
      {"0,a,0,1,nan\n", ":2: column 5 ('cost')"},
      {"x,run,x,0.5,0\nx,RUN,x,0.5,0\n", ":3 has 'RUN', which is another label than 'run'"},
      {"x,a,x,1,0\ncaf\xE9,a,x,1,0\n", ":3: column 1 ('state'): the text is not UTF-8"},
      {"\"x\ny\",a,x y,1,0\nz,\"a\n\nb\",z,-1,0\n", ":4: column 4 ('probability'): -1 is negative"},
      {"0.5,a,1,1,0\n1,a,1.0,1,0\n1.0,b,0.5,1,0\n", ":3: '1' and '1.0' are one number"},
      {"0.5,a,1.0,1,0\n1,a,0.5,1,0\n", ":3: '1.0' and '1' are one number"},
      {"0,a,0,1,-inf\n", ":2: the cost for state 0, action 'a' is -inf"},
      {"", "no rows"},
  }));
  const std::string path = scratch.write("model.csv", header + rows);
  for (const int ranks : {1, 3}) CHECK_THROWS_WITH(spelled({path}, ranks), mentions(message));
}

TEST_CASE("columns are found by other tools' names, or as the user says") {
  const ScratchFolder scratch;
  using Columns = std::map<std::string, std::string>;
  const auto [top, columns] = GENERATE(table<std::string, Columns>({
      {"idstatefrom,idaction,idstateto,probability,cost\n", {}},
      {"start.state,action,end.state,prob,cost\n", {}},
      {"s,a,s',p,c\n", {}},
      {"# state, action, next_state, probability, cost\nState,Action,next.state,p,c\n", {}},
      {"to,u,from,rate,loss\n",
       {{"state", "to"},
        {"action", "u"},
        {"next_state", "from"},
        {"probability", "4"},
        {"cost", "loss"}}},
      {"",
       {{"state", "1"}, {"action", "2"}, {"next_state", "3"}, {"probability", "4"}, {"cost", "5"}}},
  }));
  const std::string path = scratch.write("a.csv", top + "0,0,1,1,2\n1,0,1,1,3\n1,1,0,1,inf\n");
  CHECK(spelled({.path = path, .columns = columns}, 2) == "0 0 2 1:1\n1 0 3 1:1\n");
}

TEST_CASE("nothing is paid after a transition that is done") {
  const ScratchFolder scratch;
  const int ranks = GENERATE(1, 2, 5);
  const auto read = [&](const std::string& rows) {
    return spelled({scratch.write("a.csv", "s,a,next,p,cost,terminated\n" + rows)}, ranks);
  };
  CHECK(read("0,0,1,1,5,True\n1,0,0,1,2,False\n") == "0 0 5 2:1\n1 0 2 0:1\n(end) - 0 2:1\n");
  CHECK(read("0,0,1,1,5,1\n1,0,1,1,0,1\n") == "0 0 5 1:1\n1 - 0 1:1\n");
  CHECK(read("0,0,1,1,5,1\n") == "0 0 5 1:1\n1 - 0 1:1\n");
  CHECK_THROWS_WITH(read("0,0,0,1,5,soon\n"), mentions("--columns done=none"));
}

TEST_CASE("a label is the same with a line break for a space, and in any encoding of an accent") {
  const ScratchFolder scratch;
  const std::string path = scratch.write(
      "a.csv", header + "\"le\r\ncaf\u00e9\",a,the\u0301,1,2\nth\u00e9,a,le cafe\u0301,1,3\n");
  const int ranks = GENERATE(1, 2, 7);
  CHECK(spelled({path}, ranks) == "le caf\u00e9 a 2 1:1\nth\u00e9 a 3 0:1\n");
  CHECK(spelled({path, {"the\u0301"}}, ranks) == "le caf\u00e9 a 2 1:1\nth\u00e9 - 0 1:1\n");
}

TEST_CASE("a column with no role is refused if it could change the model") {
  const ScratchFolder scratch;
  const auto [name, cell, role, column] =
      GENERATE(table<std::string, std::string, std::string, std::string>(
          {{"is_over", "1", "done", "none"}, {"fuel cost", "5", "cost", "cost"}}));
  const std::string path =
      scratch.write("a.csv", "s,a,next,p,cost," + name + "\n0,0,1,1,2," + cell + "\n1,0,1,1,3,0\n");
  CHECK_THROWS_WITH(spelled({path}, 2), mentions(":1: '" + name + "' has no role"));
  CHECK(spelled({.path = path, .columns = {{role, column}}}, 2) == "0 0 2 1:1\n1 0 3 1:1\n");
}

TEST_CASE("any other column with no role gets a warning") {
  const ScratchFolder scratch;
  const std::string path =
      scratch.write("a.csv", "s,a,next,p,cost,note\n0.5,a,1,1,0,x\n1,a,1,1,0,y\n1,b,0.5,1,0,z\n");
  const NamedModel model = read_blocks({path}, GENERATE(1, 3))[0];
  REQUIRE(model.warnings.size() == 1);
  CHECK_THAT(model.warnings[0], mentions("left unused: 'note'"));
  CHECK_THAT(model.reading->line(), mentions("header on line 1, 3 rows; state: 's'; action: 'a'"));
}

TEST_CASE("a 32-bit PETSc file may have more entries than its header can count") {
  const ScratchFolder scratch;
  const std::int64_t entries = std::int64_t{3} << 30;
  const std::int64_t stated = GENERATE_COPY(as<std::int64_t>{}, max_index, entries);
  const std::string path = scratch.write("P.bin", big_endian({1211216, 4, 2, stated}, 4));
  std::filesystem::resize_file(path, 32 + 12 * entries);  // a hole, which takes no space
  const std::string costs = scratch.write("g.bin", big_endian({1211216, 2, 2, 0, 0, 0}, 4));
  CHECK(open_petsc({path, costs}).transitions->shape().entries == entries);
}

TEST_CASE("PETSc files are read with 32-bit and 64-bit indices") {
  const ScratchFolder scratch;
  const int width = GENERATE(4, 8);
  const std::string matrix =
      big_endian({1211216, 4, 2, 5, /**/ 2, 0, 2, 1, /**/ 1, 0, 0, 1, 0}, width) +
      big_endian({0.25, 0.75, 0, 1, 1});
  scratch.write("P.bin", matrix);
  scratch.write("g.bin",
                big_endian({1211216, 2, 2, 2, /**/ 1, 1, /**/ 0, 1}, width) + big_endian({3, 7}));
  for (const int ranks : {1, 2, 5}) {
    CHECK(spelled({scratch.folder()}, ranks) == "0 0 3 0:0.75 1:0.25\n1 0 0 1:1\n1 1 7 0:1\n");
  }
  scratch.write("P.bin", matrix.substr(0, matrix.size() - 1));
  CHECK_THROWS_WITH(spelled({scratch.folder()}, 2), mentions("P.bin: the file is cut off"));
}

TEST_CASE("a .npy header that claims more than the file holds is refused") {
  const ScratchFolder scratch;
  const std::int64_t extent = GENERATE(as<std::int64_t>{}, 3, std::int64_t{1} << 40);
  const std::string path = scratch.write("a.npy", npy_header("<f8", {extent, extent}) + "12345678");
  CHECK_THROWS_WITH(open_npy(path), mentions("room for 1 elements"));
}

TEST_CASE("ranks write one solution together, and read it back by label") {
  const ScratchFolder scratch;
  const Names actions{.list = LabelList("stay\n+go\n"), .integers = false};
  const std::vector<std::string> labels{"a,b", "=c", "d"};
  const std::vector<double> values{0.1, -0.0, 3};
  const int ranks = GENERATE(1, 2, 5);
  const auto read_back = run_ranks(ranks, [&](Comm& comm) {
    const Range range = block_of(3, comm.rank(), ranks);
    StateBlock states{range, 3, {.first = static_cast<Index>(range.begin), .integers = false}};
    for (std::int64_t i = range.begin; i < range.end; ++i) states.names.list.push_back(labels[i]);
    const std::vector<Index> policy{1, 0, markov::no_action};
    write_solution(comm, scratch.folder(),
                   {states, actions, 0, std::span(values).subspan(range.begin, range.size()),
                    std::span(policy).subspan(range.begin, range.size())},
                   SolutionFormat::csv);
    return read_values(comm, scratch.folder(), states);
  });
  CHECK(read_file(scratch.path("solution.csv")) ==
        "state,value,action\n\"a,b\",0.1,'+go\n'=c,0,stay\nd,3,\n");
  std::vector<double> joined;
  for (const EarlierValues& block : read_back)
    joined.insert(joined.end(), block.values.begin(), block.values.end());
  CHECK(joined == values);
  CHECK(read_back[0].missing == 0);
}
