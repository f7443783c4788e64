#pragma once

// allreduce-bench --write-rules.

#include "bench/rules.hpp"
#include "jobs/bench/benchmark.hpp"

namespace dist::jobs {

// Empty if there is no such file. Refuses a file that we did not write.
bench::RuleBook read_rule_book(const std::string& path);

// Keeps the winner with a size of a Series.
void note_winner(record::Value& size, TunedAllreduce winner);

struct RulesRequest {
  std::string path;
  std::vector<std::string> flags;  // of allreduce-bench, for measuring again
};

// Collective. Writes this rank count's winners beside any others in the file, measures the library
// with and without the file, and adds what it found to `outcome`.
void write_rules(Comm& comm, Context& context, const Series& series, const RulesRequest& request,
                 Outcome& outcome);

}  // namespace dist::jobs
