#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dist::jobs {

// Picks figures out of a stream by pattern, a line at a time, in constant memory.
class MetricScanner {
 public:
  // Perl-style patterns by name. Throws an InputError for one that is faulty, or has no group.
  explicit MetricScanner(const std::map<std::string, std::string>& patterns);
  MetricScanner(const MetricScanner&) = delete;
  MetricScanner& operator=(const MetricScanner&) = delete;
  ~MetricScanner();

  void feed(std::string_view text);
  // Ends the stream. For each pattern that matched, the first group of its last match.
  std::map<std::string, std::string> finish();

 private:
  struct Pattern;
  void scan(std::string_view line);

  std::vector<Pattern> patterns_;
  std::string partial_line_;
  std::map<std::string, std::string> found_;
};

// A number as programs print it, Fortran's 1.5D+03 too.
std::optional<double> parse_figure(std::string_view text);

}  // namespace dist::jobs
