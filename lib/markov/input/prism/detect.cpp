#include "markov/input/prism/detect.hpp"

#include "base/files.hpp"
#include "base/strings.hpp"
#include "markov/input/prism/tokens.hpp"

namespace dist::prism {
namespace {

// Spares nearly every table from being searched.
bool may_begin_model(const Source& head) {
  constexpr std::size_t first_few = 8;
  if (head.text.find('\0') != std::string::npos) return false;
  const Tokens tokens(head);
  for (std::size_t k = 0; k < first_few; ++k) {
    if (is_keyword(tokens.peek(k).text) || tokens.sees("=", k) || tokens.sees(Token::Kind::end, k))
      return true;
  }
  return false;
}

}  // namespace

bool holds_module(const std::string& path) {
  if (!is_file(path)) return false;
  const InputFile file(path);
  const auto first = [&](std::int64_t bytes) {
    return file.read_at(0, std::min(bytes, file.size()));
  };
  return may_begin_model({path, first(4096)}) &&
         first(max_source_bytes).find("endmodule") != std::string::npos;
}

bool is_prism_file(const std::string& path) {
  const std::string name = lowercase(path);
  return name.ends_with(".prism") || name.ends_with(".nm") || name.ends_with(".pm") ||
         name.ends_with(".sm") || holds_module(path);
}

}  // namespace dist::prism
