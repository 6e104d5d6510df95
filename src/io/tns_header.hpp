#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/errors.hpp"
#include "core/shape.hpp"

namespace modeweave::detail {

// Runs `body`, and names the line in any refusal.
template <class Body>
auto on_line(std::uint64_t line, const Body& body) {
  try {
    return body();
  } catch (const std::invalid_argument& error) {
    refuse("line ", line, ": ", error.what());
  }
}

// What a MatrixMarket banner may say of the entries.
struct EntryForm {
  bool has_values = true;
  // If not zero, an entry off the diagonal stands for its mirror image too, times this.
  double mirror_sign = 0;
};

// Works out the order, and any stated shape and count, from a .tns file's first lines.
class TnsHeader {
 public:
  struct Line {
    std::uint64_t number;
    std::string text;
  };

  void add(std::uint64_t number, std::string_view text);
  [[nodiscard]] bool has_enough() const { return lines_.size() == 4; }
  // Sets the order and the members after it. Returns the lines that turned out to be entries.
  std::vector<Line> resolve();

  bool needs_banner = false;
  std::size_t order = 0;
  Shape shape;
  std::optional<std::uint64_t> stated_count;
  std::optional<int> stated_base;
  EntryForm form;

 private:
  void read_banner(std::string_view text);
  void read_matrix_market_sizes(const Line& line);
  void read_sizes(const Line& order_line, const Line& shape_line);

  bool is_matrix_market_ = false;
  std::vector<Line> lines_;
};

}  // namespace modeweave::detail
