#include <algorithm>
#include <map>

#include "backends/cpu/sparse_engine.hpp"
#include "backends/cpu/wide_gram.hpp"
#include "backends/cuda/mttkrp.hpp"
#include "backends/cuda/pending_updates.hpp"
#include "backends/cuda/subspaces.hpp"
#include "core/converted.hpp"

namespace modeweave::detail {
namespace cuda {
namespace {

// The tensor and the factors stay on the device. An update sends it the rule's coefficients, and
// gets back the summary. In a team, each process has whole factors, and the sums of each slice are
// added up on the hosts.
template <class T>
class DeviceEngine final : public Engine<T> {
 public:
  DeviceEngine(const Bitif& tensor, std::size_t rank, Team& team, CudaPlace place)
      : Engine<T>(tensor.shape, joint_scale(measure_values(tensor, place.threads), team)),
        tensor_(tensor),
        rank_(rank),
        team_(team),
        host_(tensor, rank, this->value_scale(), place.threads),
        session_(place),
        pending_(session_, kScalar, tensor.order(), rank),
        products_(session_, tensor, rank, this->value_scale().scale),
        variances_(tensor.order()),
        previous_(tensor.order()) {}

  void set_factor(std::size_t mode, MatrixView<T> factor, Moment moment) override {
    before_change();
    rows_of(mode, moment) = products_.upload(mode, factor, bands_of(mode).rows());
  }
  [[nodiscard]] Matrix<T> take_factor(std::size_t mode, Moment moment, const T* absent) override {
    synchronize();
    return products_.download(mode, rows_of(mode, moment), absent);
  }

  UpdateSummary update(std::size_t mode, const RowUpdate& rule, const Bitif* part) override {
    before_change();
    const DeviceSummary queued =
        queue(mode, rule, std::visit([&](const auto& own) { return post(own); }, rule), part);
    if (queued.size() == 0) return {};
    std::vector<double> numbers = session_.download<double>(queued.numbers, queued.size());
    session_.finish();
    // Atomic sums differ in their last bits, and all the processes must decide alike.
    if (!team_.leads()) std::ranges::fill(numbers, 0);
    team_.sum(numbers);
    return queued.read(numbers.data(), rank_);
  }

  void update_later(std::size_t mode, const RowUpdate& rule, const Bitif* part,
                    const Derivation& how, const Receiver& receive) override {
    const auto* const solve = std::get_if<LinearSolve>(&rule);
    if (team_.size() > 1 || rank_ > kMostInvertedRank || (solve != nullptr && solve->steps > 1))
      return receive(update(mode, rule, part));
    expected_.reset();
    pending_.add(mode, queue(mode, rule, pending_.coefficients(mode, rule, how), part), receive);
  }
  [[nodiscard]] bool is_behind() const override { return !pending_.empty(); }
  void synchronize() override { pending_.synchronize(); }

  [[nodiscard]] Matrix<double> slice_sums(std::size_t mode, const RowUpdate& rule,
                                          const Bitif* part) override {
    synchronize();
    if (const auto* const posterior = std::get_if<PosteriorStep>(&rule)) {
      const Level& level = tensor_.levels[tensor_.level_of(mode)];
      const std::size_t size = NormalEquations(rank_, products_.stride()).size();
      const std::vector<double> rows = session_.download<double>(
          equations_of(mode, posterior->loss, part, 0, level.rows()), level.rows() * size);
      return unpad_rows(rows.data(), size, level, 1);
    }
    const auto* const counts = std::get_if<MultiplicativeStep>(&rule);
    Matrix<T> sums = products_.download(mode, joint_mttkrp(mode, 0, counts != nullptr));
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
    if (team_.size() == 1) return host_.squared_residual(weights);
    std::vector<WideGram> grams(tensor_.order());
    for (std::size_t mode = 0; mode < grams.size(); ++mode)
      grams[mode] = wide_gram(host_.rows(mode), rank_, {}, session_.threads());
    const Buffer<long double> terms = team_.gather_one(
        host_.stored_terms(weights) + (team_.leads() ? squared_norm_of(weights, grams) : 0));
    return static_cast<double>(std::accumulate(terms.begin(), terms.end(), 0.0L));
  }

  void expect_loss_sum(LossFunction loss, const Bitif* part) override {
    if (team_.size() > 1) return;
    ExpectedLoss& expected = expected_.emplace(ExpectedLoss{loss, part, {}});
    pending_.expect(queue_loss_sum(loss, part), kLossSums, expected.sums.data());
  }

  [[nodiscard]] LossSums loss_sum(LossFunction loss, const Bitif* part) override {
    std::array<double, kLossSums> sums{};
    const bool was_expected = expected_ && expected_->part == part &&
                              expected_->loss.kind == loss.kind &&
                              expected_->loss.delta == loss.delta;
    if (!was_expected) pending_.expect(queue_loss_sum(loss, part), kLossSums, sums.data());
    synchronize();
    if (was_expected && expected_) sums = expected_->sums;
    team_.sum(sums);
    return std::bit_cast<LossSums>(sums);
  }

  void back_up() override {
    backup_.clear();
    for_each_array([&](std::size_t mode, const DeviceArray& rows) {
      const DeviceArray& copy = backup_.emplace_back(session_.allocate(bytes_for(mode)));
      session_.driver().copy(Stream::compute, copy.get(), rows.get(), bytes_for(mode));
    });
  }
  void swap_with_backup() override {
    before_change();
    if (backup_.empty()) back_up();
    for_each_array([copy = backup_.begin()](std::size_t, DeviceArray& rows) mutable {
      std::swap(rows, *copy++);
    });
  }

  [[nodiscard]] std::unique_ptr<Subspaces> subspaces(const std::vector<std::size_t>& ranks,
                                                     DType precision) override {
    return make_subspaces(session_, tensor_, products_.tensor(), this->value_scale().scale, ranks,
                          precision);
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

  struct ExpectedLoss {
    LossFunction loss;
    const Bitif* part;
    std::array<double, kLossSums> sums;
  };

  void before_change() {
    synchronize();
    expected_.reset();
  }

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

  template <class Number>
  DeviceArray summed_over_team(DeviceArray own, std::size_t count) {
    if (team_.size() == 1) return own;
    const std::vector<Number> numbers = session_.download<Number>(own, count);
    std::vector<double> sums(numbers.begin(), numbers.end());
    team_.sum(sums);
    return session_.upload(std::vector<Number>(sums.begin(), sums.end()).data(),
                           count * sizeof(Number));
  }

  DeviceArray joint_mttkrp(std::size_t mode, std::size_t rows, bool ratios) {
    return summed_over_team<T>(products_.mttkrp(mode, rows, ratios),
                               std::max(rows, own_rows(mode)) * products_.stride());
  }

  DeviceArray queue_loss_sum(LossFunction loss, const Bitif* part) {
    const DeviceArray copies = session_.zeros(kTotalCopies * sizeof(LossSums));
    session_.launch(SumLoss{kScalar, blocks_of(part), this->value_scale().scale,
                            all_rows(Moment::mean), loss, copies.get<double>()});
    DeviceArray sums = session_.allocate(sizeof(LossSums));
    session_.launch(
        AddParts{{}, Scalar::float64, kLossSums, kTotalCopies, copies.get(), sums.get<double>()});
    return sums;
  }

  // The factor's transpose times each of `others`, one after another.
  void multiply_with(std::size_t mode, std::initializer_list<DeviceArray> others, double* out) {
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
    session_.launch(AddParts{{}, kScalar, size, bands.count, parts.get(), out});
  }

  DeviceArray post(const LinearSolve& rule) {
    const std::vector<T> numbers(rule.step(0), rule.step(rule.steps));
    return session_.post(numbers.data(), numbers.size() * sizeof(T));
  }
  template <class Rule>
  DeviceArray post(const Rule& rule) {
    return session_.post(rule.coefficients, rule.coefficient_count() * sizeof(double));
  }

  DeviceSummary queue(std::size_t mode, const RowUpdate& rule, const DeviceArray& coefficients,
                      const Bitif* part) {
    return std::visit([&](const auto& chosen) { return apply(mode, chosen, coefficients, part); },
                      rule);
  }

  DeviceSummary apply(std::size_t mode, const LinearSolve& rule, const DeviceArray& matrices,
                      const Bitif* /*all*/) {
    const Bands bands = bands_of(mode);
    const DeviceArray sums = joint_mttkrp(mode, bands.rows(), false);
    DeviceArray factor = sums;
    for (std::size_t s = 0; s < rule.steps; ++s) {
      DeviceArray next = session_.allocate(bytes_for(mode));
      session_.driver().gemm(Stream::compute, {kScalar,
                                               bands.count,
                                               rank_,
                                               rank_,
                                               bands.height,
                                               {matrices.at(s * rank_ * rank_, kScalar), rank_},
                                               banded(factor, mode),
                                               banded(next, mode)});
      factor = std::move(next);
    }
    products_.factor(mode) = factor;
    // The totals are the diagonal of the second product.
    DeviceSummary summary{session_.allocate(2 * rank_ * rank_, Scalar::float64), rank_ * rank_,
                          rank_, rank_ + 1};
    multiply_with(mode, {factor, sums}, summary.numbers.get<double>());
    return summary;
  }

  template <class Rule>
  DeviceSummary apply(std::size_t mode, Rule rule, const DeviceArray& coefficients,
                      const Bitif* part) {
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
    } else if constexpr (std::is_same_v<Rule, Extrapolation>) {
      kernel.sums = rows_of(mode, Moment::previous).get();
      session_.launch(kernel);
      has_gram = rule.path != Extrapolation::Path::geometric;
    } else {
      const DeviceArray sums = joint_mttkrp(mode, 0, std::is_same_v<Rule, MultiplicativeStep>);
      kernel.sums = sums.get();
      if constexpr (std::is_same_v<Rule, MultiplicativeStep>) {
        if (rule.is_boosted) kernel.variances = rows_of(mode, Moment::boost).get();
      }
      session_.launch(kernel);
    }
    DeviceSummary summary{{}, has_gram ? rank_ * rank_ : 0, count};
    summary.numbers = session_.allocate(summary.size(), Scalar::float64);
    auto* const numbers = summary.numbers.get<double>();
    session_.launch(AddParts{
        {}, Scalar::float64, count, kTotalCopies, copies.get(), numbers + summary.gram_size});
    if (has_gram) multiply_with(mode, {factor}, numbers);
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
    return summed_over_team<double>(equations, count * layout.size());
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
  Team& team_;
  SparseEngine<T> host_;
  Session session_;
  PendingUpdates pending_;
  std::optional<ExpectedLoss> expected_;
  DeviceMttkrp<T> products_;
  std::vector<DeviceArray> variances_;
  std::vector<DeviceArray> previous_;
  std::vector<DeviceArray> backup_;
  std::map<const Bitif*, DeviceTensor> parts_;
};

}  // namespace
}  // namespace cuda

template <class T>
std::unique_ptr<Engine<T>> make_cuda_engine(const Bitif& shard, std::size_t rank, Team& team,
                                            CudaPlace place) {
  return std::make_unique<cuda::DeviceEngine<T>>(shard, rank, team, place);
}

template std::unique_ptr<Engine<float>> make_cuda_engine(const Bitif&, std::size_t, Team&,
                                                         CudaPlace);
template std::unique_ptr<Engine<double>> make_cuda_engine(const Bitif&, std::size_t, Team&,
                                                          CudaPlace);

}  // namespace modeweave::detail
