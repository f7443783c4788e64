#include "jobs/exec/metrics.hpp"

#include <fmt/core.h>
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>

#include "base/error.hpp"
#include "base/strings.hpp"
#include "base/units.hpp"

namespace dist::jobs {
namespace {

// A longer line is scanned in pieces that overlap, so that no match is lost at a cut.
constexpr std::size_t longest_line = 64 << 10;
constexpr std::size_t overlap = 1 << 10;

PCRE2_SPTR units_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

}  // namespace

struct MetricScanner::Pattern {
  std::string name;
  std::shared_ptr<pcre2_code> code;
  std::shared_ptr<pcre2_match_data> match;
};

MetricScanner::MetricScanner(const std::map<std::string, std::string>& patterns) {
  for (const auto& [name, text] : patterns) {
    int error = 0;
    PCRE2_SIZE offset = 0;
    const std::shared_ptr<pcre2_code> code(
        pcre2_compile(units_of(text), text.size(), 0, &error, &offset, nullptr), pcre2_code_free);
    if (!code) {
      std::array<char, 200> cause{};
      pcre2_get_error_message(error, reinterpret_cast<PCRE2_UCHAR*>(cause.data()), cause.size());
      throw InputError("",
                       fmt::format("the pattern of {} is faulty at character {}: {}", name, offset,
                                   cause.data()),
                       R"(write it as in Perl or Python, in single quotes: 'time: (\S+)')");
    }
    std::uint32_t groups = 0;
    pcre2_pattern_info(code.get(), PCRE2_INFO_CAPTURECOUNT, &groups);
    if (groups == 0) {
      throw InputError("", fmt::format("the pattern of {} has no group", name),
                       R"(put the figure in parentheses: 'time: (\S+)')");
    }
    pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);
    patterns_.push_back(
        {name,
         code,
         {pcre2_match_data_create_from_pattern(code.get(), nullptr), pcre2_match_data_free}});
  }
}

MetricScanner::~MetricScanner() = default;

void MetricScanner::feed(std::string_view text) {
  if (patterns_.empty()) return;
  std::string& line = partial_line_;
  for (const char letter : text) {
    if (letter == '\n' || letter == '\r') {
      scan(line);
      line.clear();
      continue;
    }
    line += letter;
    if (line.size() < longest_line) continue;
    scan(line);
    line.erase(0, line.size() - overlap);
  }
}

std::map<std::string, std::string> MetricScanner::finish() {
  feed("\n");
  return found_;
}

void MetricScanner::scan(std::string_view line) {
  for (const Pattern& pattern : patterns_) {
    const PCRE2_SIZE* ends = pcre2_get_ovector_pointer(pattern.match.get());
    for (std::size_t from = 0; from < line.size(); from = std::max(ends[1], from + 1)) {
      const int groups = pcre2_match(pattern.code.get(), units_of(line), line.size(), from, 0,
                                     pattern.match.get(), nullptr);
      if (groups < 0) break;
      if (groups > 1 && ends[2] < ends[3])
        found_[pattern.name] = line.substr(ends[2], ends[3] - ends[2]);
    }
  }
}

std::optional<double> parse_figure(std::string_view text) {
  return parse_real(replaced(lowercase(text), 'd', "e"));
}

}  // namespace dist::jobs
