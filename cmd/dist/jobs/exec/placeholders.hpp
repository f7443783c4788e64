#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace dist::jobs {

using PlaceholderValues = std::function<std::optional<std::string>(const std::string&)>;

// Replaces each {name} in a word by value_of(name), in one pass, so that a value is never read as a
// placeholder. {{name}} stands for the text {name}. Braces around anything but a name stay as they
// are, and so does a shell's ${name} that has no value. Throws an InputError for any other name.
// `what` is "the command".
std::string fill_placeholders(std::string_view word, const PlaceholderValues& value_of,
                              std::string_view what);

// The same for the text of the file `path`. Here ${name} always stays: an input deck that sets its
// own variable x to {x} goes on to use it as ${x}.
std::string fill_template(std::string_view text, const PlaceholderValues& value_of,
                          const std::string& path);

}  // namespace dist::jobs
