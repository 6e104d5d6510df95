#include <type_traits>

#include "cpu/measure_values.hpp"
#include "cpu/mttkrp_engine.hpp"
#include "cpu/row_solver.hpp"
#include "cpu/workspaces.hpp"

namespace modeweave::detail {
namespace {

ValueScale measure(const Bitif& tensor, int threads) {
  return measure_values(tensor.blocks(), 1000, threads, [&](std::size_t number, double* out) {
    const BlockReader block = tensor.block(number);
    block.values(1.0, out);
    return block.count();
  });
}

template <class T>
class SparseWorkspace final : public CpWorkspace<T> {
 public:
  SparseWorkspace(const Bitif& tensor, std::size_t rank, int threads)
      : tensor_(tensor),
        threads_(threads),
        value_scale_(measure(tensor, threads)),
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
    const long double stored = parallel_sum(tensor_.blocks(), 8, threads_, [&](std::size_t block) {
      return stored_terms(block, weights);
    });
    const long double model = parallel_sum(weights.size(), 1, threads_, [&](std::size_t component) {
      return model_terms(component, weights);
    });
    return static_cast<double>(stored + model);
  }

 private:
  using Wide = std::conditional_t<std::is_same_v<T, float>, double, long double>;

  // The sum of x^2 - 2 x m over a block.
  [[nodiscard]] Wide stored_terms(std::size_t block, std::span<const double> weights) const {
    Batch batch;
    tensor_.block(block).decode(batch);
    std::vector<Wide> terms(weights.size());
    Wide sum = 0;
    for (std::size_t i = 0; i < batch.count; ++i) {
      std::ranges::copy(weights, terms.begin());
      for (std::size_t l = 0; l < tensor_.order(); ++l) {
        const T* row = engine_.row(l, batch.index[l][i]);
        for (std::size_t r = 0; r < terms.size(); ++r) terms[r] *= row[r];
      }
      const Wide value = batch.value[i] * value_scale_.scale;
      sum += value * (value - 2 * std::reduce(terms.begin(), terms.end()));
    }
    return sum;
  }

  // One component's inner product with the whole model.
  [[nodiscard]] Wide model_terms(std::size_t component, std::span<const double> weights) const {
    std::vector<Wide> terms(weights.begin(), weights.end());
    for (std::size_t l = 0; l < tensor_.order(); ++l) {
      std::vector<Wide> dots(terms.size());
      for (std::size_t i = 0; i < tensor_.levels[l].rows(); ++i) {
        const T* row = engine_.row(l, i);
        for (std::size_t r = 0; r < dots.size(); ++r) dots[r] += Wide{row[component]} * row[r];
      }
      for (std::size_t r = 0; r < dots.size(); ++r) terms[r] *= dots[r];
    }
    return weights[component] * std::reduce(terms.begin(), terms.end());
  }

  const Bitif& tensor_;
  int threads_;
  ValueScale value_scale_;
  MttkrpEngine<T> engine_;
  RowSolver<T> solver_;
};

}  // namespace

template <class T>
std::unique_ptr<CpWorkspace<T>> make_cpu_workspace(const Bitif& tensor, std::size_t rank,
                                                   int threads) {
  return std::make_unique<SparseWorkspace<T>>(tensor, rank, threads);
}

template std::unique_ptr<CpWorkspace<float>> make_cpu_workspace(const Bitif&, std::size_t, int);
template std::unique_ptr<CpWorkspace<double>> make_cpu_workspace(const Bitif&, std::size_t, int);

}  // namespace modeweave::detail
