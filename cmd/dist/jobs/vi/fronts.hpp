#pragma once

#include "markov/service/properties.hpp"
#include "runner/record/value.hpp"

// A Pareto front in the summary, in its file and on the terminal.

namespace dist::jobs {

void add_front(record::Value& entry, const prism::Property& property, const markov::Answer& answer);
std::string front_table(const prism::Property& property, const markov::Answer& answer);
std::string shown_front(const std::string& file, const markov::Answer& answer);

}  // namespace dist::jobs
