#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "runner/report/axis.hpp"

namespace dist::report {

// As text or an attribute value in HTML or XML.
std::string escaped(std::string_view text);

// About how wide `text` is drawn.
double text_width(std::string_view text);

enum class Anchor { start, middle, end };

// A drawing that stands alone: no style sheet, script or font is needed. `style` is attributes.
class Svg {
 public:
  static constexpr std::string_view ink = R"(stroke="#333")";
  static constexpr std::string_view grid = R"(stroke="#e3e3e3")";

  template <class... Args>
  void add(fmt::format_string<Args...> markup, Args&&... args) {
    body_ += fmt::format(markup, std::forward<Args>(args)...);
  }
  void line(double x1, double y1, double x2, double y2, std::string_view style);
  // `hint` shows under the pointer.
  void box(double x, double y, double width, double height, std::string_view style,
           std::string_view hint = {});
  // Centred on y.
  void text(double x, double y, Anchor anchor, std::string_view text, std::string_view style = {});
  void upright_text(double x, double y, Anchor anchor, std::string_view text);
  void tick_label(double x, double y, Anchor anchor, const Tick& tick);

  std::string finish(double width, double height, std::string_view title) const;

 private:
  void open_text(double x, double y, Anchor anchor, std::string_view style);

  std::string body_;
};

}  // namespace dist::report
