#include <algorithm>

#include "cuda/backends.hpp"
#include "cuda/mttkrp.hpp"

namespace modeweave::detail {
namespace cuda {
namespace {

// The tensor and the factors stay on the device. An update sends it the rule's small matrices, and
// gets back two more.
template <class T>
class DeviceWorkspace final : public CpWorkspace<T> {
 public:
  DeviceWorkspace(const Bitif& tensor, std::size_t rank, std::unique_ptr<CpWorkspace<T>> host,
                  int threads)
      : tensor_(tensor),
        rank_(rank),
        host_(std::move(host)),
        session_(threads),
        engine_(session_, tensor, rank, host_->value_scale().scale) {}

  [[nodiscard]] const Shape& shape() const override { return tensor_.shape; }
  [[nodiscard]] ValueScale value_scale() const override { return host_->value_scale(); }
  void set_factor(std::size_t mode, MatrixView<T> factor) override {
    engine_.set_factor(mode, factor);
  }
  [[nodiscard]] Matrix<T> take_factor(std::size_t mode) override {
    return engine_.get_factor(mode);
  }

  // To cuBLAS, a factor is its own transpose: each row is a column.
  ModeSummary update_mode(std::size_t mode, const RowRule& rule) override {
    const std::size_t own_rows = tensor_.levels[tensor_.level_of(mode)].rows();
    // Bands keep every multiprocessor busy on the Gram matrix, and keep float32 sums short.
    const std::size_t bands = std::clamp<std::size_t>((std::size_t{1} << 22) / (rank_ * rank_), 1,
                                                      ceil_div(own_rows, 1024));
    const std::size_t band = ceil_div(own_rows, bands);
    const std::size_t stride = engine_.stride();
    const DeviceArray sums = engine_.mttkrp(mode, bands * band);
    const auto rows_of = [&](const DeviceArray& rows, bool adjoint = false) {
      return Matrices{rows.get(), stride, band * stride, adjoint};
    };
    DeviceArray factor = sums;
    for (const Matrix<double>& step : rule.steps) {
      const std::vector<T> numbers(step.data(), step.data() + rank_ * rank_);
      const DeviceArray matrix = session_.upload(numbers.data(), numbers.size() * sizeof(T));
      DeviceArray next = session_.allocate(bands * band * stride, kScalar);
      session_.driver().gemm(Stream::compute, {kScalar,
                                               bands,
                                               rank_,
                                               rank_,
                                               band,
                                               {matrix.get(), rank_},
                                               rows_of(factor),
                                               rows_of(next)});
      factor = std::move(next);
    }
    engine_.set_factor(mode, factor);

    const std::size_t square = rank_ * rank_;
    const DeviceArray parts = session_.allocate(2 * square * bands, kScalar);
    for (std::size_t which = 0; which < 2; ++which) {
      session_.driver().gemm(Stream::compute,
                             {kScalar,
                              bands,
                              rank_,
                              band,
                              rank_,
                              rows_of(factor),
                              rows_of(which == 0 ? factor : sums, true),
                              {parts.at(which * square, kScalar), rank_, 2 * square}});
    }
    const DeviceArray totals = session_.allocate(2 * square, Scalar::float64);
    session_.launch(AddParts{{}, kScalar, 2 * square, bands, parts.get(), totals.get<double>()});
    const std::vector<double> found = session_.download<double>(totals, 2 * square);
    ModeSummary summary{Matrix<double>(rank_, rank_), {}};
    std::copy_n(found.begin(), square, summary.gram.data());
    for (std::size_t r = 0; r < rank_; ++r)
      summary.column_dots.push_back(found[square + r * rank_ + r]);
    return summary;
  }

  [[nodiscard]] double squared_residual(std::span<const double> weights) const override {
    for (std::size_t mode = 0; mode < tensor_.order(); ++mode) {
      host_->set_factor(mode, engine_.get_factor(mode).view());
    }
    return host_->squared_residual(weights);
  }

 private:
  static constexpr Scalar kScalar = DeviceMttkrp<T>::kScalar;

  const Bitif& tensor_;
  std::size_t rank_;
  std::unique_ptr<CpWorkspace<T>> host_;
  Session session_;
  DeviceMttkrp<T> engine_;
};

}  // namespace
}  // namespace cuda

template <class T>
std::unique_ptr<CpWorkspace<T>> make_cuda_workspace(const Bitif& tensor, std::size_t rank,
                                                    std::unique_ptr<CpWorkspace<T>> host,
                                                    int threads) {
  return std::make_unique<cuda::DeviceWorkspace<T>>(tensor, rank, std::move(host), threads);
}

template std::unique_ptr<CpWorkspace<float>> make_cuda_workspace(
    const Bitif&, std::size_t, std::unique_ptr<CpWorkspace<float>>, int);
template std::unique_ptr<CpWorkspace<double>> make_cuda_workspace(
    const Bitif&, std::size_t, std::unique_ptr<CpWorkspace<double>>, int);

}  // namespace modeweave::detail
