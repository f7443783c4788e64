#include <fmt/core.h>

#include <cstdlib>

#include "base/files.hpp"
#include "base/random.hpp"
#include "base/temporary_folder.hpp"
#include "learn/data/rows.hpp"
#include "support/catch.hpp"

namespace dist::formats {
namespace {

std::string random_decimal(Random& random) {
  std::string text = random.below(3) == 0 ? "-" : "";
  const auto add_digits = [&](std::uint64_t count) {
    for (; count > 0; --count) text += static_cast<char>('0' + random.below(10));
  };
  add_digits(random.below(20) == 0 ? 2 : 1);
  if (random.below(4) == 0) return text;
  text += '.';
  add_digits(random.below(11));
  return random.below(30) == 0 ? text + "e-2" : text;
}

TEST_CASE("LIBSVM entries of every length are read as strtod reads them") {
  Random random(GENERATE(1, 2, 3), 0);
  std::string text;
  std::vector<std::pair<learn::Feature, double>> expected;
  std::vector<std::int64_t> starts{0};
  while (text.size() < 800'000) {  // several chunks
    text += "1";
    const std::uint64_t longest_step = std::uint64_t{1} << random.below(24);
    learn::Feature index = 0;
    for (auto count = random.below(300); count > 0; --count) {
      index += 1 + random.below(longest_step);
      const std::string value = random_decimal(random);
      const auto gap = random.below(40);
      text += fmt::format("{}{}:{}", gap == 0 ? "\t" : gap == 1 ? "  " : " ", index, value);
      expected.emplace_back(index, std::strtod(value.c_str(), nullptr));
    }
    text += std::array{"\n", " \n", "\r\n", "# 5:5\n"}[random.below(4)];
    starts.push_back(std::ssize(expected));
  }
  const TemporaryFolder folder;
  const std::string path = folder.path() + "/rows.svm";
  write_atomically(path, text);

  RowSink sink;
  read_libsvm(path, sink);
  const learn::Examples& examples = sink.examples;
  std::vector<std::pair<learn::Feature, double>> found(examples.entries.size());
  for (std::size_t k = 0; k < found.size(); ++k) {
    found[k] = {examples.feature_of(examples.entries[k].key), examples.value(k)};
  }
  CHECK(std::ranges::equal(examples.starts, starts));
  CHECK(std::ranges::equal(found, expected));
}

}  // namespace
}  // namespace dist::formats
