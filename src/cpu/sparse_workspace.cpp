#include "core/flush_subnormals.hpp"
#include "cpu/measure_values.hpp"
#include "cpu/mttkrp_engine.hpp"
#include "cpu/row_solver.hpp"
#include "cpu/workspaces.hpp"
#include "kernels/wide_gram.hpp"

namespace modeweave::detail {
namespace {

template <class T>
class CpuWorkspace final : public LocalWorkspace<T> {
 public:
  CpuWorkspace(const Bitif& tensor, std::size_t rank, ValueScale value_scale, int threads)
      : tensor_(tensor),
        rank_(rank),
        threads_(threads),
        value_scale_(value_scale),
        engine_(tensor, rank, value_scale_.scale, threads),
        solver_(rank, engine_.slots()) {}

  [[nodiscard]] const Shape& shape() const override { return tensor_.shape; }
  [[nodiscard]] ValueScale value_scale() const override { return value_scale_; }
  void set_factor(std::size_t mode, MatrixView<T> factor) override {
    engine_.set_factor(mode, factor);
  }
  [[nodiscard]] Matrix<T> take_factor(std::size_t mode) override {
    return engine_.take_factor(mode);
  }

  ModeSummary update_mode(std::size_t mode, const RowRule& rule) override {
    solver_.start(rule);
    engine_.replace_with_mttkrp(mode, [&](std::size_t slot, T* rows, std::size_t count) {
      solver_.solve(slot, rows, count);
    });
    return solver_.summary();
  }

  // The cells that are not stored can only be summed as |M|^2 less the stored cells' share. That
  // difference cancels, so it is taken in a wider type.
  [[nodiscard]] double squared_residual(std::span<const double> weights) const override {
    std::vector<WideGram> grams;
    for (std::size_t mode = 0; mode < tensor_.order(); ++mode)
      grams.push_back(wide_gram(engine_.rows(mode), rank_, {}, threads_));
    return static_cast<double>(stored_terms(weights) + squared_norm_of(weights, grams));
  }

  [[nodiscard]] Rows<T> rows(std::size_t mode) override { return engine_.rows(mode); }
  [[nodiscard]] Rows<T> sum_slices(std::size_t mode, Summand summand) override {
    return engine_.mttkrp_beside(mode, summand == Summand::ratios);
  }
  void rows_changed(std::size_t mode) override { engine_.rows_changed(mode); }

  [[nodiscard]] StoredSums stored_sums() override {
    constexpr std::size_t kGrain = 16;
    std::vector<StoredSums> parts(ceil_div(tensor_.blocks(), kGrain));
    parallel_chunks(tensor_.blocks(), kGrain, threads_, [&](auto chunk, auto begin, auto end) {
      StoredSums sums;
      for (std::size_t number = begin; number < end; ++number) {
        T model[kBlockRoom];
        double values[kBlockRoom];
        engine_.model_values(number, model);
        const BlockReader block = tensor_.block(number);
        block.values(value_scale_.scale, values);
        for (std::size_t i = 0; i < block.count(); ++i) {
          sums += {values[i], values[i] * model[i],
                   values[i] * std::log(std::max(model[i], kLeastModelValue<T>)),
                   values[i] < 0 ? 1.0 : 0.0};
        }
      }
      parts[chunk] = sums;
    });
    StoredSums total;
    for (const StoredSums& part : parts) total += part;
    return total;
  }

  void start_update(std::size_t mode, const RowRule& rule, std::span<const Index> rows) override {
    const Rows<T> factor = engine_.rows(mode);
    solver_.start(rule);
    engine_.replace_with_mttkrp(mode, [&](std::size_t slot, T* stretch, std::size_t count) {
      const std::size_t first = (stretch - factor.data) / factor.stride;
      solver_.solve(
          slot, factor,
          {std::ranges::lower_bound(rows, first), std::ranges::lower_bound(rows, first + count)});
    });
  }

  void update_rows(std::size_t mode, std::span<const Index> rows) override {
    const std::size_t grain = std::max(kSolveChunk, ceil_div(rows.size(), engine_.slots()));
    parallel_chunks(rows.size(), grain, threads_, [&](auto slot, auto begin, auto end) {
      const FlushSubnormals flush;
      solver_.solve(slot, engine_.rows(mode), rows.subspan(begin, end - begin));
    });
  }

  [[nodiscard]] ModeSummary finish_update() override { return solver_.summary(); }

  [[nodiscard]] long double stored_terms(std::span<const double> weights) const override {
    return parallel_sum(tensor_.blocks(), 8, threads_, [&](std::size_t block) {
      Batch batch;
      tensor_.block(block).decode(batch);
      std::vector<Wide<T>> terms(weights.size());
      Wide<T> sum = 0;
      for (std::size_t i = 0; i < batch.count; ++i) {
        std::ranges::copy(weights, terms.begin());
        for (std::size_t l = 0; l < tensor_.order(); ++l) {
          const T* row = engine_.row(l, batch.index[l][i]);
          for (std::size_t r = 0; r < terms.size(); ++r) terms[r] *= row[r];
        }
        const Wide<T> value = batch.value[i] * value_scale_.scale;
        sum += value * (value - 2 * std::reduce(terms.begin(), terms.end()));
      }
      return sum;
    });
  }

 private:
  const Bitif& tensor_;
  std::size_t rank_;
  int threads_;
  ValueScale value_scale_;
  MttkrpEngine<T> engine_;
  RowSolver<T> solver_;
};

}  // namespace

ValueScale measure_values(const Bitif& tensor, int threads) {
  return measure_values(tensor.blocks(), 1000, threads, [&](std::size_t number, double* out) {
    const BlockReader block = tensor.block(number);
    block.values(1.0, out);
    return block.count();
  });
}

template <class T>
std::unique_ptr<LocalWorkspace<T>> make_cpu_workspace(const Bitif& tensor, std::size_t rank,
                                                      int threads,
                                                      std::optional<ValueScale> scale) {
  return std::make_unique<CpuWorkspace<T>>(
      tensor, rank, scale ? *scale : measure_values(tensor, threads), threads);
}

template std::unique_ptr<LocalWorkspace<float>> make_cpu_workspace(const Bitif&, std::size_t, int,
                                                                   std::optional<ValueScale>);
template std::unique_ptr<LocalWorkspace<double>> make_cpu_workspace(const Bitif&, std::size_t, int,
                                                                    std::optional<ValueScale>);

}  // namespace modeweave::detail
