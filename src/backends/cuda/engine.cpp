#include <algorithm>
#include <map>

#include "backends/cpu/sparse_engine.hpp"
#include "backends/cuda/backends.hpp"
#include "backends/cuda/mttkrp.hpp"
#include "core/converted.hpp"

namespace modeweave::detail {
namespace cuda {
namespace {

// The tensor and the factors stay on the device. An update sends it the rule's coefficients, and
// gets back the summary.
template <class T>
class DeviceEngine final : public Engine<T> {
 public:
  DeviceEngine(const Bitif& tensor, std::size_t rank, int threads)
      : Engine<T>(tensor.shape, measure_values(tensor, threads)),
        tensor_(tensor),
        rank_(rank),
        host_(tensor, rank, this->value_scale(), threads),
        session_(threads),
        products_(session_, tensor, rank, this->value_scale().scale),
        variances_(tensor.order()),
        previous_(tensor.order()) {}

  void set_factor(std::size_t mode, MatrixView<T> factor, Moment moment) override {
    rows_of(mode, moment) = products_.upload(mode, factor, bands_of(mode).rows());
  }
  [[nodiscard]] Matrix<T> take_factor(std::size_t mode, Moment moment, const T* absent) override {
    return products_.download(mode, rows_of(mode, moment), absent);
  }

  UpdateSummary update(std::size_t mode, const RowUpdate& rule, const Bitif* part) override {
    return std::visit([&](const auto& chosen) { return apply(mode, chosen, part); }, rule);
  }

  [[nodiscard]] Matrix<double> slice_sums(std::size_t mode, const RowUpdate& rule,
                                          const Bitif* part) override {
    if (const auto* const posterior = std::get_if<PosteriorStep>(&rule)) {
      const Level& level = tensor_.levels[tensor_.level_of(mode)];
      const std::size_t size = NormalEquations(rank_, products_.stride()).size();
      const std::vector<double> rows = session_.download<double>(
          equations_of(mode, posterior->loss, part, 0, level.rows()), level.rows() * size);
      return unpad_rows(rows.data(), size, level, 1);
    }
    const auto* const counts = std::get_if<MultiplicativeStep>(&rule);
    Matrix<T> sums = products_.download(mode, products_.mttkrp(mode, 0, counts != nullptr));
    if (counts != nullptr && counts->is_boosted) {
      const Matrix<T> boosts = take_factor(mode, Moment::boost, nullptr);
      for (std::size_t i = 0; i < sums.rows() * rank_; ++i) sums.data()[i] *= boosts.data()[i];
    }
    return converted<double>(std::move(sums));
  }

  // It needs a wider type than a GPU has.
  [[nodiscard]] double squared_residual(std::span<const double> weights) override {
    for (std::size_t mode = 0; mode < tensor_.order(); ++mode)
      host_.set_factor(mode, take_factor(mode, Moment::mean, nullptr).view(), Moment::mean);
    return host_.squared_residual(weights);
  }

  [[nodiscard]] LossSums loss_sum(LossFunction loss, const Bitif* part) override {
    const DeviceBlocks cells = blocks_of(part);
    LossSums total{};
    if (cells.count == 0) return total;
    const DeviceArray parts = session_.allocate(cells.count * sizeof(LossSums));
    session_.launch(SumLoss{kScalar, cells, this->value_scale().scale, all_rows(Moment::mean), loss,
                            parts.get<LossSums>()});
    for (const LossSums& own : session_.download<LossSums>(parts, cells.count)) total += own;
    return total;
  }

  void back_up() override {
    backup_.clear();
    for_each_array([&](std::size_t mode, const DeviceArray& rows) {
      const DeviceArray& copy = backup_.emplace_back(session_.allocate(bytes_for(mode)));
      session_.driver().copy(Stream::compute, copy.get(), rows.get(), bytes_for(mode));
    });
  }
  void swap_with_backup() override {
    if (backup_.empty()) back_up();
    for_each_array([copy = backup_.begin()](std::size_t, DeviceArray& rows) mutable {
      std::swap(rows, *copy++);
    });
  }

 private:
  static constexpr Scalar kScalar = DeviceMttkrp<T>::kScalar;
  static constexpr std::size_t kMostEquationBytes = std::size_t{256} << 20;

  // Bands keep every multiprocessor busy on a Gram matrix, and keep float32 sums short. A factor
  // has rows of zeros to fill its last one.
  struct Bands {
    std::size_t count, height;

    [[nodiscard]] std::size_t rows() const { return count * height; }
  };

  [[nodiscard]] std::size_t own_rows(std::size_t mode) const {
    return tensor_.levels[tensor_.level_of(mode)].rows();
  }
  [[nodiscard]] Bands bands_of(std::size_t mode) const {
    const std::size_t count = std::clamp<std::size_t>((std::size_t{1} << 22) / (rank_ * rank_), 1,
                                                      ceil_div(own_rows(mode), 1024));
    return {count, ceil_div(own_rows(mode), count)};
  }
  [[nodiscard]] std::size_t bytes_for(std::size_t mode) const {
    return bands_of(mode).rows() * products_.stride() * sizeof(T);
  }
  DeviceArray& rows_of(std::size_t mode, Moment moment) {
    if (moment == Moment::mean) return products_.factor(mode);
    DeviceArray& rows = (moment == Moment::variance ? variances_ : previous_)[mode];
    if (!rows.memory) rows = session_.zeros(bytes_for(mode));
    return rows;
  }
  DeviceFactors all_rows(Moment moment) {
    DeviceFactors factors = products_.factors();
    for (std::size_t l = 0; l < tensor_.order(); ++l)
      factors.levels[l] = rows_of(tensor_.levels[l].mode, moment).get();
    return factors;
  }
  template <class Visit>
  void for_each_array(Visit visit) {
    for (std::size_t mode = 0; mode < tensor_.order(); ++mode) {
      for (const Moment moment : {Moment::mean, Moment::variance})
        visit(mode, rows_of(mode, moment));
    }
  }
  DeviceBlocks blocks_of(const Bitif* part) {
    if (part == nullptr) return products_.blocks();
    return parts_.try_emplace(part, session_, *part).first->second.blocks();
  }

  // To cuBLAS, a factor is its own transpose: each row is a column.
  [[nodiscard]] Matrices banded(const DeviceArray& rows, std::size_t mode,
                                bool adjoint = false) const {
    return {rows.get(), products_.stride(), bands_of(mode).height * products_.stride(), adjoint};
  }

  // The factor's transpose times each of `others`, one after another.
  std::vector<double> products_with(std::size_t mode, std::initializer_list<DeviceArray> others) {
    const Bands bands = bands_of(mode);
    const std::size_t size = others.size() * rank_ * rank_;
    const DeviceArray parts = session_.allocate(size * bands.count, kScalar);
    for (std::size_t first = 0; const DeviceArray& other : others) {
      session_.driver().gemm(Stream::compute, {kScalar,
                                               bands.count,
                                               rank_,
                                               bands.height,
                                               rank_,
                                               banded(products_.factor(mode), mode),
                                               banded(other, mode, true),
                                               {parts.at(first, kScalar), rank_, size}});
      first += rank_ * rank_;
    }
    const DeviceArray totals = session_.allocate(size, Scalar::float64);
    session_.launch(AddParts{{}, kScalar, size, bands.count, parts.get(), totals.get<double>()});
    return session_.download<double>(totals, size);
  }

  [[nodiscard]] Matrix<double> first_square(const std::vector<double>& numbers) const {
    Matrix<double> square(rank_, rank_);
    std::copy_n(numbers.begin(), rank_ * rank_, square.data());
    return square;
  }

  UpdateSummary apply(std::size_t mode, const LinearSolve& rule, const Bitif* /*all*/) {
    const Bands bands = bands_of(mode);
    const DeviceArray sums = products_.mttkrp(mode, bands.rows());
    DeviceArray factor = sums;
    for (std::size_t s = 0; s < rule.steps; ++s) {
      const std::vector<T> numbers(rule.step(s), rule.step(s + 1));
      const DeviceArray matrix = session_.upload(numbers.data(), numbers.size() * sizeof(T));
      DeviceArray next = session_.allocate(bytes_for(mode));
      session_.driver().gemm(Stream::compute, {kScalar,
                                               bands.count,
                                               rank_,
                                               rank_,
                                               bands.height,
                                               {matrix.get(), rank_},
                                               banded(factor, mode),
                                               banded(next, mode)});
      factor = std::move(next);
    }
    products_.factor(mode) = factor;
    const std::vector<double> found = products_with(mode, {factor, sums});
    UpdateSummary summary{{}, first_square(found)};
    for (std::size_t r = 0; r < rank_; ++r)
      summary.totals.push_back(found[(rank_ + r) * rank_ + r]);
    return summary;
  }

  template <class Rule>
  UpdateSummary apply(std::size_t mode, Rule rule, const Bitif* part) {
    const DeviceArray coefficients =
        session_.upload(rule.coefficients, rule.coefficient_count() * sizeof(double));
    rule.coefficients = coefficients.get<double>();
    const std::size_t count = rule.total_count();
    const DeviceArray copies = session_.zeros((kTotalCopies * count + 1) * sizeof(double));
    const DeviceArray& factor = products_.factor(mode);
    UpdateRows<Rule> kernel{{},           kScalar, own_rows(mode), products_.stride(),  rule,
                            factor.get(), nullptr, factor.get(),   copies.get<double>()};
    bool has_gram = std::is_same_v<Rule, ProximalStep>;
    if constexpr (std::is_same_v<Rule, PosteriorStep>) {
      solve_in_bands(mode, kernel, part);
    } else if constexpr (std::is_same_v<Rule, Rescale>) {
      session_.launch(kernel);
      return {};
    } else if constexpr (std::is_same_v<Rule, Extrapolation>) {
      kernel.sums = rows_of(mode, Moment::previous).get();
      session_.launch(kernel);
      has_gram = rule.path != Extrapolation::Path::geometric;
    } else {
      const DeviceArray sums = products_.mttkrp(mode, 0, std::is_same_v<Rule, MultiplicativeStep>);
      kernel.sums = sums.get();
      if constexpr (std::is_same_v<Rule, MultiplicativeStep>) {
        if (rule.is_boosted) kernel.variances = rows_of(mode, Moment::boost).get();
      }
      session_.launch(kernel);
    }
    UpdateSummary summary{std::vector<double>(count)};
    const std::vector<double> found = session_.download<double>(copies, kTotalCopies * count);
    for (std::size_t i = 0; i < found.size(); ++i)
      summary.totals[i % summary.totals.size()] += found[i];
    if (has_gram) summary.gram = first_square(products_with(mode, {factor}));
    return summary;
  }

  DeviceArray equations_of(std::size_t mode, LossFunction loss, const Bitif* part,
                           std::size_t first, std::size_t count) {
    const NormalEquations layout(rank_, products_.stride());
    DeviceArray equations = session_.zeros(count * layout.size() * sizeof(double));
    session_.launch(SumNormalEquations{
        kScalar, blocks_of(part), this->value_scale().scale, all_rows(Moment::mean),
        all_rows(Moment::variance), loss, static_cast<unsigned>(tensor_.level_of(mode)),
        static_cast<Index>(first), static_cast<Index>(count), layout, equations.get<double>()});
    return equations;
  }

  void solve_in_bands(std::size_t mode, UpdateRows<PosteriorStep> kernel, const Bitif* part) {
    const NormalEquations layout(rank_, kernel.stride);
    const std::size_t height = ceil_div(kMostEquationBytes, layout.size() * sizeof(double));
    for (std::size_t first = 0; first < own_rows(mode); first += height) {
      kernel.count = std::min(height, own_rows(mode) - first);
      const DeviceArray equations = equations_of(mode, kernel.rule.loss, part, first, kernel.count);
      kernel.rows = rows_of(mode, Moment::mean).at(first * kernel.stride, kScalar);
      kernel.variances = rows_of(mode, Moment::variance).at(first * kernel.stride, kScalar);
      kernel.sums = equations.get();
      session_.launch(kernel);
    }
  }

  const Bitif& tensor_;
  std::size_t rank_;
  SparseEngine<T> host_;
  Session session_;
  DeviceMttkrp<T> products_;
  std::vector<DeviceArray> variances_;
  std::vector<DeviceArray> previous_;
  std::vector<DeviceArray> backup_;
  std::map<const Bitif*, DeviceTensor> parts_;
};

}  // namespace
}  // namespace cuda

template <class T>
std::unique_ptr<Engine<T>> make_cuda_engine(const Bitif& tensor, std::size_t rank, int threads) {
  return std::make_unique<cuda::DeviceEngine<T>>(tensor, rank, threads);
}

template std::unique_ptr<Engine<float>> make_cuda_engine(const Bitif&, std::size_t, int);
template std::unique_ptr<Engine<double>> make_cuda_engine(const Bitif&, std::size_t, int);

}  // namespace modeweave::detail
