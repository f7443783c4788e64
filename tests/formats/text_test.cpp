#include <fmt/core.h>
#include <sys/stat.h>
#include <zlib.h>

#include <string>
#include <vector>

#include "base/random.hpp"
#include "formats/text/csv.hpp"
#include "formats/text/numbers.hpp"
#include "formats/text/pieces.hpp"
#include "parallel/comm/threads.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

using namespace dist;
using namespace dist::formats;

namespace {

using Lines = std::vector<std::string>;
using Numbers = std::vector<double>;

Lines read_lines(const std::string& path, int parts) {
  Lines lines;
  for (int part = 0; part < parts; ++part) {
    LineReader reader(path, part, parts);
    for (std::string_view line; reader.next_line(line);) lines.emplace_back(line);
  }
  return lines;
}

Numbers read_numbers(const std::string& path, int parts = 1, const TableOptions& options = {}) {
  const CsvLayout layout = read_layout(path, options);
  Numbers numbers;
  for (int part = 0; part < parts; ++part) {
    for (CsvReader reader(layout, {part, parts, true}); reader.next_row();) {
      for (const CsvColumn& column : layout.columns) numbers.push_back(reader.number(column.index));
    }
  }
  return numbers;
}

void write_gzip(const std::string& path, const std::string& text) {
  gzFile file = gzopen(path.c_str(), "wb1");
  gzwrite(file, text.data(), text.size());
  gzclose(file);
}

}  // namespace

TEST_CASE("every line is in exactly one part") {
  const ScratchFolder scratch;
  const std::string text = GENERATE("a\nbb\nc\n",
                                    "\xEF\xBB\xBF"
                                    "a\r\nbb\r\n\r\nc",
                                    "\na\rbb\rc\r");
  const std::string path = scratch.write("lines", text);
  for (int parts = 1; parts < 20; ++parts) CHECK(read_lines(path, parts) == Lines{"a", "bb", "c"});
}

TEST_CASE("large files are cut between lines, gzipped or not") {
  const ScratchFolder scratch;
  Random random(1);
  Lines lines;
  std::string text;
  for (int i = 0; i < 60'000; ++i) {
    lines.push_back(i == 20'000 ? std::string(700'000, 'x') : std::to_string(random()));
    text += lines.back() + '\n';
  }
  const std::string packed = scratch.path("lines.gz");
  write_gzip(packed, text);
  for (const int parts : {1, 2, 7}) {
    CHECK((read_lines(scratch.write("lines", text), parts) == lines));
    CHECK((read_lines(packed, parts) == lines));
  }
  CHECK_FALSE(LineReader(packed, 1, 2).next_chunk().empty());
  CHECK(locate(packed, text.size() - 1) == packed + ":60000");

  const std::string cut = scratch.write("cut.gz", read_file(packed).substr(0, 300'000));
  CHECK_THROWS_WITH(read_lines(cut, 3), mentions("cut off"));
}

TEST_CASE("a table reads the same however it was saved") {
  const ScratchFolder scratch;
  const std::string text = GENERATE(
      "a,b,c\n1.25,-2,3\n4,0.5,6\n", "1.25,-2,3\n4,0.5,6",
      "a;b;c\r\n1,250;-2;3\r\n;;\r\n4;0,5;6\r\n", "1,25;-2;3\n4;0,5;6\n",
      "a\tb\tc\n1.25\t\xE2\x88\x92"
      "2\t3\n \n4\t5e-1\t+6\n",
      "Results, spring,,\nBy:,me,\n\na,b,c\n1.25,-2,3\n4,0.5,6\n", "Results\n1.25,-2,3\n4,0.5,6\n",
      "sep=;\n\"a\";\"b;\";\"c\"\"\"\n\"1.25\"; -2 ; \"3\" \n4;0.5;6\n",
      ",a,b,c\n0,1.25,-2,3\n1,4,0.5,6\n", ",0,1,2\n0,1.25,-2,3\n1,4,0.5,6\n",
      "a\tb\tc\n1\t1.25\t-2\t3\n2\t4\t0.5\t6\n", "a,b,c\nx,1.25,-2,3\ny,4,0.5,6\n",
      "Fruit, weighed, in May\na,b,c\n1.25,-2,3\n4,0.5,6\n",
      "# by me, here, today\na,b,c\n1.25,-2,3\n4,0.5,6\n", "a;b;c\n1.250;-2;3\n4;0.5;6\n",
      "Survey, 2024, wave 2\na,b,c\n1.25,-2,3\n4,0.5,6\n", ",0,1,c\n0,1.25,-2,3\n1,4,0.5,6\n",
      ",,a,b,c\n0,0,1.25,-2,3\n0,1,4,0.5,6\n", "a,,b,c,\n1.25,,-2,3,\n4,,0.5,6,\n",
      "# a,b,c\n1.25,-2,3\n#note\n# 7,8,9\n4,0.5,6\n", "# a b c\n1.25e0 -2 3\n4 0.5 6\n",
      "  a   b  c\n1,25  -2  3\n   4 0,5  6\n",
      "\"a\" \"b b\" \"c\"\n\"9\" 1.25 -2 3\n\"4\" 4 0.5 6\n", "a, b, c\n1.25, -2, 3\n4, 0.5, 6\n",
      "a,\"b\r\n(kg)\",c\r\n1.25,-2,3\r\n4,0.5,6\r\n", "\"a\nx\",\"b\ny\",c\n1.25,-2,3\n4,0.5,6\n",
      "# a, b, c\na,b,c\n1.25,-2,3\n4,0.5,6\n");
  CAPTURE(text);
  const std::string path = scratch.write("table.csv", text);
  for (const int parts : {1, 2, 5})
    CHECK(read_numbers(path, parts) == Numbers{1.25, -2, 3, 4, 0.5, 6});
}

TEST_CASE("a bad table is refused at its line, in any part") {
  const ScratchFolder scratch;
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {"a,b\r\n1,2\r\n\r\n3,x\r\n", ":4: column 2 ('b'): 'x' is not a number"},
      {"1,x,3\n4,5,6\n", ":1: this line may be a header, or a row of data"},
      {"NA,4.1,low\n1,2,low\n", ":1: column 1: 'NA' is not a number"},
      {"450,700,kind\n1,2,a\n3,4,a\n", "--header true"},
      {"a,b\n1,\"1,234.5\"\n", "set decimal"},
      {"1,NA,3\n4,5,6\n", ":1: column 2: 'NA' is not a number"},
      {"1,2\n4,5,6\n7,8,9\n", ":1: the row has 2 cells"},
      {"a,b\n1,2\n3,4\n5,6,7\n", ":4: the row has 3 cells"},
      {"a,b\n1,2\n,4\n", ":3: column 1 ('a'): the cell is empty"},
      {"a,b\n1,2\n#3,4\n", ":3: column 1 ('a'): the '#' may start"},
      {"a,b\n#1,2\n#3,4\n", "'#1' is not a number"},
      {"a,b\n1,nan\n", "'nan' is not a number: it marks a missing value"},
      {"a,b\n1,1e999\n", "not a finite number"},
      {"a;b\n1;1,250\n", "may mark decimals or thousands"},
      {"a;b\n0,5;1.250\n", "may mark decimals or thousands"},
      {"a;b\n7;1.250\n", "may mark decimals or thousands"},
      {"a\tb\tc\n0,5\t0.5\t1.250\n", "may mark decimals or thousands"},
      {"a,b\n0.5,1,2\n0.7,3,4\n", ":1: the header has 2 names, and the rows have 3 cells"},
      {"year,rain\n2001,2.5,1\n2002,1.5,0\n", ":1: the header has 2 names"},
      {"dose,outcome\nNA,apple\n1,pear\n2,apple\n", ":2: column 1 ('dose'): 'NA' is not"},
      {"a,b\n1,2\n#N/A,4\n", "a spreadsheet's error"},
      {"a,b\n1,2\n3,\"4\n5\"\n", ":3: column 2 ('b'): '4 5' is not a number"},
      {"a,b\n1,2\n3,\"4\n5,6\n", ":3: a quoted cell is never closed"},
      {"\"1\"x,2\n3,4\n5,6\n", ":1: a quoted cell is never closed, or has text after"},
      {"\"a,b\n1,2\n3,4\n", ":1: a quoted cell is never closed"},
      {"a,b\n1,2\n3,caf\xE9\n", ":3: column 2 ('b'): the text is not UTF-8"},
      {"a,caf\xE9\n1,2\n", ":1: the text is not UTF-8"},
      {"mass,width\ng,cm\n1,2\n3,4\n", ":2: this is a second line of names"},
      {"0,1,2,3\n4,5,6,7\n", ":1: this line may be a header"},
      {",0,1\n0.5,0,0\n1.5,1,1\n", ":1: this line may be a header"},
      {",a,b\n0.5,0,0\n1.5,1,1\n", ":1: the first column has no name"},
      {"a,b\n1,2\n# of wells,4\n", ":3: column 1 ('a'): the '#' may start a row"},
      {std::string("\xFF\xFE"
                   "a\0,\0",
                   6),
       "not UTF-8"},
      {"\n \n", "holds no table"},
  }));
  const std::string path = scratch.write("table.csv", text);
  for (const int parts : {1, 3}) CHECK_THROWS_WITH(read_numbers(path, parts), mentions(message));
}

TEST_CASE("a key settles what the table leaves open") {
  using enum TableOptions::Header;
  const ScratchFolder scratch;
  const auto read = [&](const std::string& text, const TableOptions& options) {
    return read_numbers(scratch.write("table.csv", text), 2, options);
  };
  CHECK(read("a;b\n1.250;1.234.567,5\n", {.decimal = ','}) == Numbers{1250, 1234567.5});
  CHECK(read("a;b\n1.250;-1,250\n", {.decimal = '.'}) == Numbers{1.25, -1250});
  CHECK_THROWS_WITH(read("a;b\n0.250;1\n", {.decimal = ','}), mentions("is not a number"));
  CHECK_THROWS_WITH(read("a;b\n12,50;1\n", {.decimal = '.'}), mentions("is not a number"));
  CHECK(read("1:2\n3:4\n", {.separator = ':'}) == Numbers{1, 2, 3, 4});
  CHECK(read("450,700\n1,2\n", {.header = present}) == Numbers{1, 2});
  CHECK(read("0,1,2,3\n4,5,6,7\n", {.header = absent}) == Numbers{0, 1, 2, 3, 4, 5, 6, 7});
  CHECK(read("a,b\n7,1,2\n5,3,4\n", {.header = present}) == Numbers{1, 2, 3, 4});
}

TEST_CASE("a quoted line break is read in any number of pieces, gzipped or not") {
  const ScratchFolder scratch;
  const std::string end = GENERATE("\n", "\r\n");
  const int rows = GENERATE(7, 60'000);
  Random random(1);
  Lines expected;
  std::string text = "id,note" + end;
  for (int i = 0; i < rows; ++i) {
    // The lines inside the cell look like rows, and like a comment.
    const std::string id = std::to_string(random());
    text += fmt::format("{0},\"x{1}{1}1,\"\"a\"\"{1}# b{1}2,\"{1}", id, end);
    expected.push_back(id + ":x 1,\"a\" # b 2,");
  }
  write_gzip(scratch.path("a.gz"), text);
  for (const std::string& path : {scratch.write("a.csv", text), scratch.path("a.gz")}) {
    for (const int ranks : {1, 2, 3, 13}) {
      const auto read = [&](Comm& comm) {
        return read_pieces(comm, [&](bool follows_quotes) {
          Lines mine;
          CsvReader reader(read_layout(path), {comm.rank(), ranks, follows_quotes});
          while (reader.next_row()) {
            mine.push_back(fmt::format("{}:{}", reader.cell(0), reader.cell(1)));
          }
          return mine;
        });
      };
      Lines all;
      for (const Lines& piece : run_ranks(ranks, read, {.strict = true})) {
        all.insert(all.end(), piece.begin(), piece.end());
      }
      CHECK((all == expected));
    }
  }
}

TEST_CASE("a first row of a rare class is data") {
  const ScratchFolder scratch;
  std::string text = "1,2,rare\n";
  for (int i = 0; i < 300; ++i) text += "3,4,common\n";
  CHECK_FALSE(read_layout(scratch.write("a.csv", text + "5,6,rare\n")).has_header);
}

TEST_CASE("labels look alike if only their spelling differs") {
  const auto look_alike = [](auto a, auto b) { return outline_of(a) == outline_of(b); };
  CHECK(look_alike("\u00c9t\u00e9", "\u00e9t\u00e9"));
  CHECK_FALSE(look_alike("p\u00e8re", "p\u00e9re"));
  CHECK(look_alike("caf\u00e9", "Cafe\u0301."));
  CHECK(look_alike("\uff21", "a"));
  CHECK(look_alike("1", "1.0"));
  CHECK(look_alike("\u732b", "\u732b."));
  CHECK_FALSE(look_alike("\u732b", "\u72ac"));
  CHECK_FALSE(look_alike("C", "C++"));
  CHECK_FALSE(look_alike("529e7136", "6011e905"));
  CHECK_FALSE(look_alike("18446744073709551614", "18446744073709551615"));
  CHECK_FALSE(look_alike("-9223372036854775806", "-9223372036854775807"));
  CHECK(look_alike("100000000000000000000", "1e20"));
}

TEST_CASE("rows past the first lines are held to the layout") {
  const ScratchFolder scratch;
  const auto [row, last, message] = GENERATE(table<std::string, std::string, std::string>({
      {"1,,2\n", "1,7,2\n", ":301: column 2: '7' is in a column that has no name"},
      {"#1,2,3\n", "#4,5\n", ":301: the row has 2 cells"},
  }));
  std::string text;
  for (int i = 0; i < 300; ++i) text += row;
  CsvReader reader(read_layout(scratch.write("table.csv", text + last)));
  for (int i = 0; i < 300; ++i) REQUIRE(reader.next_row());
  CHECK_THROWS_WITH(reader.next_row(), mentions(message));
}

TEST_CASE("a column's name in the title or in a cell does not make a header") {
  const ScratchFolder scratch;
  const LayoutHints label{.names = {"kind"}};
  CHECK(read_layout(scratch.write("a.csv", "Kind\nx,kind\n1,a\n2,b\n"), {}, label).find("kind") ==
        1);
  CHECK(
      read_layout(scratch.write("c.csv", "x,y,kind\n9,1,kind\n1,8,harsh\n"), {}, label).find("x") ==
      0);
  CHECK(
      read_layout(scratch.write("d.csv", "1990,2000,kind\n9,1,a\n1,8,b\n"), {}, label).has_header);
  CHECK_FALSE(read_layout(scratch.write("b.csv", "1,harsh\n2,kind\n"), {}, label).has_header);
}

TEST_CASE("the header is told from comments and truths") {
  const ScratchFolder scratch;
  const auto layout_of = [&](const std::string& text) {
    return read_layout(scratch.write("a.csv", text));
  };
  CHECK(layout_of("mass,width\n# grams, cm\n1,2\n3,4\n").find("mass") == 0);
  CHECK_FALSE(layout_of("False,False,a\nTrue,False,b\n").has_header);
  CHECK(layout_of("is_a,is_b,1,label\nFalse,False,2,a\nTrue,False,3,b\n").has_header);
}

TEST_CASE("columns are found whatever their case and spaces") {
  const ScratchFolder scratch;
  const CsvLayout layout = read_layout(scratch.write("table.csv", "x,Next State,X\n1,2,3\n"));
  CHECK(layout.find("next_state") == 1);
  CHECK_FALSE(layout.find("state"));
  CHECK_THROWS_WITH(layout.find("x"), mentions("columns 1 and 3"));
}

TEST_CASE("whole numbers may have a point or an exponent") {
  CHECK(parse_integer("1e6") == 1'000'000);
  CHECK(parse_integer("-3.0") == -3);
  for (const char* text : {"", "1.5", "1e99", "nan", "+-1", "3x"}) CHECK_FALSE(parse_integer(text));
}

TEST_CASE("a written label stays text") {
  std::string line;
  for (const char* label : {"a", "-1.5", "=A1", "-inf", "@a,\"b\""}) {
    append_text_cell(line, label);
    line += ' ';
  }
  CHECK(line == R"(a -1.5 '=A1 '-inf "'@a,""b""" )");
}

TEST_CASE("a failed write names its cause and keeps the old file") {
  const ScratchFolder scratch;
  const std::string path = scratch.write("kept", "old");
  const auto fill_disk = [](OutputFile&) {
    OutputFile("/dev/full", OutputFile::Mode::join).write("x");
  };
  CHECK_THROWS_WITH(write_atomically(path, fill_disk), mentions("No space left"));
  CHECK(read_file(path) == "old");
  CHECK_FALSE(is_file(draft_of(path)));
}

TEST_CASE("a link or a pipe is never replaced by a file") {
  const ScratchFolder scratch;
  std::filesystem::create_symlink(scratch.write("target", "old"), scratch.path("link"));
  REQUIRE(mkfifo(scratch.path("pipe").c_str(), 0600) == 0);
  for (const char* name : {"link", "pipe"}) {
    CHECK_THROWS_WITH(write_atomically(scratch.path(name), "new"), mentions("name a plain file"));
  }
  CHECK(std::filesystem::is_symlink(scratch.path("link")));
  CHECK(std::filesystem::is_fifo(scratch.path("pipe")));
}
