#pragma once

// Options and their values, written out for files, command lines and people.

#include <string>
#include <string_view>
#include <vector>

#include "base/config/experiment.hpp"

namespace dist::config {

// Whether TOML reads the word as a number or a truth value that is spelt the same way again.
bool is_literal(const std::string& word);
std::string toml_value(const Option& option, const Words& words);

// What the option takes, and its default in TOML syntax (empty if it has none).
std::string takes(const Option& option);
std::string default_value(const Option& option);

// A config.toml: the value that every key now has, and the axes in place of the swept ones.
// run.out and [slurm] say where a run went and not what it was, so they are left out.
std::string render_config(const Schema& schema, std::string_view job,
                          const std::vector<Axis>& axes = {});

// What `dist init` prints: every key with its help, and all but the starters commented out.
std::string render_starter(const Schema& schema, std::string_view job);

// One "table.key=value" for each setting and axis, which --set reads back.
Words assignments(const Schema& schema, const Settings& settings,
                  const std::vector<Axis>& axes = {});

// Breaks `text` at spaces into whole lines. The first starts with `first`, the others with `rest`.
std::string wrapped(std::string_view text, std::string_view first, std::string_view rest,
                    std::size_t width = 100);

}  // namespace dist::config
