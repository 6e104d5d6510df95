// A dense array times factors. Only the first product is large, so it is kept while its factor
// stays the same, and then serves all the other modes.
#include "backends/cpu/engines.hpp"
#include "core/blas.hpp"
#include "core/converted.hpp"

namespace modeweave::detail {
namespace {

template <class T>
class DenseChain final : public TtmChain {
 public:
  DenseChain(const DenseView<T>& array, double scale, int threads)
      : array_(array), scale_(scale), threads_(threads), factors_(array.shape.size()) {}

  [[nodiscard]] ModeOrder mode_order() const override { return natural_order(factors_.size()); }
  // Y is always kept.
  [[nodiscard]] std::size_t stored_rows(std::size_t /*mode*/) const override { return 0; }

  void set_factor(std::size_t mode, MatrixView<double> factor) override {
    factors_[mode] = converted<double>(factor.transposed());
    std::erase(newest_first_, mode);
    newest_first_.insert(newest_first_.begin(), mode);
    if (mode == first_mode_) first_mode_ = kMaxOrder;
  }

  void leave_out(std::size_t mode, bool /*keep*/) override {
    left_out_ = mode;
    if (first_mode_ == kMaxOrder || first_mode_ == mode) multiply_first();
    DenseArray<double> rest;
    const DenseArray<double>* latest = &first_product_;
    for (std::size_t other = 0; other < factors_.size(); ++other) {
      if (other == mode || other == first_mode_) continue;
      rest = mode_product(latest->view(), other, factors_[other].view(), threads_);
      latest = &rest;
    }
    product_ = unfolding(latest->view(), mode);
  }

  [[nodiscard]] Matrix<double> times(MatrixView<double> rows) override {
    return product_of(rows, product_.view().transposed());
  }
  [[nodiscard]] Matrix<double> core() override {
    return product_of(factors_[left_out_].view(), product_.view());
  }

 private:
  // The newest factor will be the last to change again. One that shrinks nothing is no use here.
  void multiply_first() {
    ModeOrder modes = newest_first_;
    std::erase(modes, left_out_);
    first_mode_ = std::ranges::min(
        modes, {}, [&](std::size_t m) { return 2 * factors_[m].rows() > factors_[m].cols(); });
    Matrix<double> factor = factors_[first_mode_];
    for (double& number : std::span(factor.data(), factor.rows() * factor.cols())) number *= scale_;
    DenseArray<T> product =
        mode_product(array_, first_mode_, converted<T>(std::move(factor)).view(), threads_);
    if constexpr (std::is_same_v<T, double>) {
      first_product_ = std::move(product);
    } else {
      first_product_ = DenseArray<double>(product.view());
    }
  }

  DenseView<T> array_;
  double scale_;
  int threads_;
  std::vector<Matrix<double>> factors_;  // Transposed.
  ModeOrder newest_first_;
  std::size_t first_mode_ = kMaxOrder;
  DenseArray<double> first_product_;
  std::size_t left_out_ = 0;
  Matrix<double> product_;
};

template <class T>
class DenseTuckerEngine final : public TuckerEngine {
 public:
  DenseTuckerEngine(const DenseView<T>& array, double scale, ValueScale values, int threads)
      : TuckerEngine(array.shape, values), array_(array), scale_(scale), threads_(threads) {}

  [[nodiscard]] std::unique_ptr<TtmChain> ttm_chain(const std::vector<std::size_t>& /*ranks*/,
                                                    DType precision) override {
    if constexpr (std::is_same_v<T, float>) {
      if (precision == DType::float64) {
        in_float64_ = DenseArray<double>(array_);
        return std::make_unique<DenseChain<double>>(in_float64_.view(), scale_, threads_);
      }
    }
    return std::make_unique<DenseChain<T>>(array_, scale_, threads_);
  }

 private:
  DenseView<T> array_;
  double scale_;
  int threads_;
  DenseArray<double> in_float64_;
};

}  // namespace

template <class T>
std::unique_ptr<Engine<double>> make_dense_tucker_engine(const DenseView<T>& tensor, double scale,
                                                         ValueScale values, int threads) {
  return std::make_unique<DenseTuckerEngine<T>>(tensor, scale, values, threads);
}

template std::unique_ptr<Engine<double>> make_dense_tucker_engine(const DenseView<float>&, double,
                                                                  ValueScale, int);
template std::unique_ptr<Engine<double>> make_dense_tucker_engine(const DenseView<double>&, double,
                                                                  ValueScale, int);

}  // namespace modeweave::detail
