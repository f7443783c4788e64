#include "runner/report/svg.hpp"

#include <algorithm>
#include <array>

#include "base/strings.hpp"
#include "runner/report/study.hpp"

namespace dist::report {
namespace {

constexpr double font_size = 13;

}  // namespace

std::string escaped(std::string_view text) {
  const std::string safe = replaced(replaced(printable(text), '&', "&amp;"), '"', "&quot;");
  return replaced(replaced(safe, '<', "&lt;"), '>', "&gt;");
}

double text_width(std::string_view text) {
  const auto letters =
      std::count_if(text.begin(), text.end(), [](char c) { return (c & 0xc0) != 0x80; });
  return 0.56 * font_size * static_cast<double>(letters);
}

void Svg::line(double x1, double y1, double x2, double y2, std::string_view style) {
  add(R"(<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}" {}/>)", x1, y1, x2, y2, style);
}

void Svg::box(double x, double y, double width, double height, std::string_view style,
              std::string_view hint) {
  add(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" {}>)", x, y, width, height,
      style);
  if (!hint.empty()) add("<title>{}</title>", escaped(hint));
  add("</rect>");
}

void Svg::open_text(double x, double y, Anchor anchor, std::string_view style) {
  constexpr std::array names{"start", "middle", "end"};
  add(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" {}>)", x, y + 0.35 * font_size,
      names.at(static_cast<std::size_t>(anchor)), style);
}

void Svg::text(double x, double y, Anchor anchor, std::string_view text, std::string_view style) {
  open_text(x, y, anchor, style);
  add("{}</text>", escaped(text));
}

void Svg::upright_text(double x, double y, Anchor anchor, std::string_view text) {
  this->text(x, y, anchor, text, fmt::format("transform=\"rotate(-90 {:.1f} {:.1f})\"", x, y));
}

void Svg::tick_label(double x, double y, Anchor anchor, const Tick& tick) {
  if (tick.exponent.empty()) return text(x, y, anchor, tick.label);
  open_text(x, y, anchor, {});
  add(R"({}<tspan dy="-5" font-size="10">{}</tspan></text>)", tick.label, tick.exponent);
}

std::string Svg::finish(double width, double height, std::string_view title) const {
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0:.0f}" height="{1:.0f}" )"
      R"(viewBox="0 0 {0:.0f} {1:.0f}" font-family="Helvetica, Arial, sans-serif" font-size="{2}" )"
      R"(fill="#1a1a1a" role="img" aria-label="{3}"><rect width="100%" height="100%" fill="#fff"/>{4}</svg>)",
      width, height, font_size, escaped(title), body_);
}

}  // namespace dist::report
