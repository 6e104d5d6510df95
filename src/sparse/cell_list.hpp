// A tensor's cells as plain arrays, for work that passes over a few of them many times.
#pragma once

#include "sparse/bitif.hpp"

namespace modeweave::detail {

struct CellList {
  std::vector<std::vector<Index>> indices;  // One array a mode.
  std::vector<double> values;

  explicit CellList(const Bitif& tensor) : indices(tensor.order()) {
    Batch batch;
    for (std::size_t block = 0; block < tensor.blocks(); ++block) {
      tensor.read_entries(block, batch);
      for (std::size_t m = 0; m < indices.size(); ++m)
        indices[m].insert(indices[m].end(), batch.index[m], batch.index[m] + batch.count);
      values.insert(values.end(), batch.value, batch.value + batch.count);
    }
  }

  // Multiplies `terms` by a cell's row of each factor but one.
  void apply_rows(const std::vector<Matrix<double>>& factors, std::size_t cell, std::size_t skipped,
                  std::span<double> terms) const {
    for (std::size_t m = 0; m < indices.size(); ++m) {
      const double* const row = &factors[m](indices[m][cell], 0);
      for (std::size_t r = 0; m != skipped && r < terms.size(); ++r) terms[r] *= row[r];
    }
  }
};

}  // namespace modeweave::detail
