// Workspaces whose rows are in this process's memory, so that an algorithm can apply rules to them
// that are not linear.
#pragma once

#include "kernels/cp_workspace.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {

// What an MTTKRP sums: the tensor's values, or each one over the model's value at its cell.
enum class Summand { values, ratios };

template <class T>
class HostWorkspace : public CpWorkspace<T> {
 public:
  [[nodiscard]] virtual Rows<T> rows(std::size_t mode) = 0;
  // The MTTKRP, beside the factor and row for row. It lasts until the next one. Rows that another
  // process answers for are zero.
  [[nodiscard]] virtual Rows<T> sum_slices(std::size_t mode, Summand summand) = 0;
  // Follows any change to rows(mode).
  virtual void rows_changed(std::size_t mode) = 0;
};

// Sums over the stored cells, of their scaled values x and the model's values m.
struct StoredSums {
  double x = 0;
  double x_m = 0;
  double x_log_m = 0;
  double negatives = 0;

  void operator+=(const StoredSums& more) {
    *this = {x + more.x, x_m + more.x_m, x_log_m + more.x_log_m, negatives + more.negatives};
  }
};

template <class T>
class SparseWorkspace : public HostWorkspace<T> {
 public:
  [[nodiscard]] virtual StoredSums stored_sums() = 0;
};

// The steps of a sparse workspace's own calls, for a back end that puts exchanges between them.
template <class T>
class LocalWorkspace : public SparseWorkspace<T> {
 public:
  // update_mode in steps. The first replaces the factor with its MTTKRP. It and the second apply
  // the rule to the listed rows, which ascend.
  virtual void start_update(std::size_t mode, const RowRule& rule, std::span<const Index> rows) = 0;
  virtual void update_rows(std::size_t mode, std::span<const Index> rows) = 0;
  [[nodiscard]] virtual ModeSummary finish_update() = 0;
  // The sum of x^2 - 2 x m, in a wider type.
  [[nodiscard]] virtual long double stored_terms(std::span<const double> weights) const = 0;
};

}  // namespace modeweave::detail
