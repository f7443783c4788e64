#pragma once

// What allreduce-bench and exchange have in common.

#include "bench/sampler.hpp"
#include "jobs/job.hpp"

namespace dist::jobs {

// The keys `sizes` and `time_per_size`.
class SizeOptions {
 public:
  void declare(config::Schema& schema, const std::string& meaning);

  // Rising, and each rounded up to whole items.
  std::vector<std::int64_t> sizes(std::int64_t item_size = 1) const;
  double seconds_each() const { return seconds_each_; }
  // "22 sizes from 8 B to 16 MiB"
  std::string describe(std::int64_t item_size = 1) const;

 private:
  // From `first`, doubling, up to `last`.
  struct Doubling {
    std::int64_t first;
    std::int64_t last;
  };
  static config::Kind<Doubling> doubling();

  std::vector<Doubling> ranges_{{8, 16 << 20}};
  double seconds_each_ = 0.25;
};

// Collective. Refuses a size whose arrays, `bytes_needed` on each rank, would not fit. For a dry
// run, `comm` may have fewer ranks than the run.
void require_room(Comm& comm, const RunOptions& run, std::int64_t size, double bytes_needed);

// What was measured at each size so far. Each item has `rows`, for results.csv, which have `wrong`.
struct Series {
  std::vector<record::Value> sizes;
  bool interrupted = false;
  bool oversubscribed = false;  // ranks outnumber cores

  std::int64_t wrong() const;
  // With the status, and what every benchmark's result and text hold.
  Outcome outcome(std::string text, const std::string& wrong_rows) const;
};

// Collective. Measures the sizes that an earlier attempt has not. After each, results.csv and the
// checkpoint hold all that is finished.
Series measure_sizes(Comm& comm, Context& context, const std::vector<std::int64_t>& sizes,
                     const std::vector<std::string>& columns,
                     const std::function<record::Value(std::int64_t bytes)>& measure);

// Rounded to the digits that a timing has.
double microseconds(double seconds);
double gigabytes_per_second(double bytes_per_second);
// Adds median_us, p5_us, p95_us and wrong.
record::Value with_measurement(record::Value row, const bench::Measurement& measurement);

// Writes the named fields of each row.
void write_csv(const std::string& path, const std::vector<std::string>& columns,
               const std::vector<record::Value>& rows);

}  // namespace dist::jobs
