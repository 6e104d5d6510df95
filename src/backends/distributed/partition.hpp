// Smith and Karypis's medium-grained partition. The processes form a grid with one axis a mode, and
// each mode's indices are dealt into layers of equal nonzeros.
#pragma once

#include "engine/team.hpp"
#include "sparse/entries.hpp"

namespace modeweave::detail {

class Partition {
 public:
  // For `parts` processes, of the entries that the team holds among them. It takes the grid of
  // least traffic that is balanced. If none is, cells are dealt out one by one.
  Partition(const EntrySource& source, std::size_t parts, Team& team);

  // The layers of each mode. Empty if there is no grid.
  [[nodiscard]] const std::vector<std::size_t>& grid() const { return grid_; }
  void owners(const Batch& entries, Index* out) const;

 private:
  using Loads = std::vector<double>;

  [[nodiscard]] Index bucket_of(std::size_t mode, Index index) const;
  void deal(const std::vector<std::size_t>& grid, const std::vector<Loads>& bucket_loads);
  [[nodiscard]] double busiest(const EntrySource& source, Team& team) const;

  Shape shape_;
  std::size_t parts_;
  std::vector<std::size_t> grid_;
  // For each mode and bucket of indices, its layer times the grid's stride.
  std::vector<std::vector<Index>> offsets_;
};

}  // namespace modeweave::detail
