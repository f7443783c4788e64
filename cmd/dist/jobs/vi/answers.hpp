#pragma once

#include "jobs/vi/evidence.hpp"
#include "markov/service/properties.hpp"
#include "runner/record/value.hpp"

// How the answers to properties are shown and stored.

namespace dist::jobs {

// The list and the table leave out the properties at the end that --resume may yet answer.
std::size_t answers_listed(const problem::Properties& all);

record::Value answers_list(const problem::Properties& all);  // result.properties
std::string answers_table(const problem::Properties& all);   // properties.csv
// For the terminal.
std::string answers_text(const problem::Properties& all, const Evidence& evidence);

}  // namespace dist::jobs
