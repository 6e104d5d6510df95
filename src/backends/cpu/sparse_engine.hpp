#pragma once

#include "backends/cpu/mttkrp_engine.hpp"
#include "backends/cpu/nearly_dense.hpp"
#include "backends/cpu/row_solver.hpp"
#include "engine/engine.hpp"

namespace modeweave::detail {

template <class T>
class SparseEngine final : public Engine<T> {
 public:
  // `values` may be those of a larger tensor. With a rank of zero, it serves only ttm_chain.
  SparseEngine(const Bitif& tensor, std::size_t rank, ValueScale values, int threads);

  void set_factor(std::size_t mode, MatrixView<T> factor, Moment moment) override;
  [[nodiscard]] Matrix<T> take_factor(std::size_t mode, Moment moment, const T* absent) override;
  UpdateSummary update(std::size_t mode, const RowUpdate& rule, const Bitif* part) override;
  [[nodiscard]] Matrix<double> slice_sums(std::size_t mode, const RowUpdate& rule,
                                          const Bitif* part) override;
  [[nodiscard]] double squared_residual(std::span<const double> weights) override;
  [[nodiscard]] LossSums loss_sum(LossFunction loss, const Bitif* part) override;
  void back_up() override;
  void swap_with_backup() override;
  [[nodiscard]] std::unique_ptr<TtmChain> ttm_chain(const std::vector<std::size_t>& ranks,
                                                    DType precision) override;

  // The steps of those calls, for a back end that replaces one, or puts exchanges between them.

  [[nodiscard]] Rows<T> rows(std::size_t mode, Moment moment = Moment::mean);
  // What the rule needs, beside the factor and row for row. It lasts until the next one.
  [[nodiscard]] Rows<T> mttkrp(std::size_t mode, const RowUpdate& rule);
  UpdateSummary apply(std::size_t mode, const RowUpdate& rule, const T* sums);
  UpdateSummary extrapolate(std::size_t mode, const Extrapolation& rule,
                            const std::vector<bool>& counted);
  // A LinearSolve in place. The first replaces the factor with its MTTKRP. It and the second apply
  // the rule to the listed rows, which ascend.
  void start_solve(std::size_t mode, const LinearSolve& rule, std::span<const Index> listed);
  void solve_rows(std::size_t mode, std::span<const Index> listed);
  [[nodiscard]] UpdateSummary finish_solve() const { return solver_.summary(); }
  // A PosteriorStep that first shows each band's equations to `defer`.
  UpdateSummary update_bands(std::size_t mode, const PosteriorStep& rule, const Bitif* part,
                             const BandVisitor& defer);
  // The sum of x^2 - 2 x m, in a wider type.
  [[nodiscard]] long double stored_terms(std::span<const double> weights) const;

 private:
  // The cells that PosteriorStep last went by, arranged for it.
  struct Training {
    const Bitif* cells = nullptr;
    std::vector<std::optional<SliceOrder>> slices = {};
    std::unique_ptr<NearlyDense<T>> nearly_dense = nullptr;
  };

  void rows_changed(std::size_t mode);
  void sum_equations(std::size_t mode, LossFunction loss, const Bitif* part,
                     const BandVisitor& visit);
  [[nodiscard]] LevelFactors<T> level_factors() const;
  // Calls visit(rows, copy) on the means and the variances of each mode, and their backups.
  template <class Visit>
  void pair_with_backup(const Visit& visit);

  const Bitif& tensor_;
  std::size_t rank_;
  int threads_;
  std::unique_ptr<MttkrpEngine<T>> products_;
  RowSolver<T> solver_;
  std::vector<Buffer<T>> variances_;
  std::vector<Buffer<T>> previous_;
  Buffer<T> backup_;
  Training training_;
};

}  // namespace modeweave::detail
