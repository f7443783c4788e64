#pragma once

#include "markov/service/properties.hpp"
#include "runner/record/value.hpp"

// How the answers to properties are shown and stored. There may be fewer than properties.

namespace dist::jobs {

record::Value answers_list(const problem::Properties& all);  // result.properties
std::string answers_table(const problem::Properties& all);   // properties.csv
std::string answers_text(const problem::Properties& all);    // for the terminal

}  // namespace dist::jobs
