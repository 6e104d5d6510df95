// The rules that update a factor on the device, on any MTTKRP.
#pragma once

#include <algorithm>

#include "backends/cuda/factor_products.hpp"
#include "backends/cuda/pending_updates.hpp"
#include "core/converted.hpp"

namespace modeweave::detail::cuda {

// The tensor and the factors stay on the device. An update sends it the rule's coefficients, and
// gets back the summary. In a team, each process has whole factors, and the sums of each slice are
// added up on the hosts.
template <class T>
class RuleEngine : public Engine<T> {
 public:
  using MakeProducts = std::function<std::unique_ptr<FactorProducts<T>>(Session&, double scale)>;

  RuleEngine(const Shape& shape, ValueScale values, std::size_t rank, Team& team, CudaPlace place,
             const MakeProducts& make)
      : Engine<T>(shape, values),
        rank_(rank),
        team_(team),
        session_(place),
        pending_(session_, kScalar, shape.size(), rank),
        products_(make(session_, values.scale)),
        variances_(shape.size()),
        previous_(shape.size()) {}

  void set_factor(std::size_t mode, MatrixView<T> factor, Moment moment) override {
    before_change();
    products_->factor_changed(mode);
    rows_of(mode, moment) = products_->upload(mode, factor, bands_of(mode).rows());
  }
  [[nodiscard]] Matrix<T> take_factor(std::size_t mode, Moment moment, const T* absent) override {
    synchronize();
    return products_->download(mode, rows_of(mode, moment), absent);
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
    forget_sums();
    pending_.add(mode, queue(mode, rule, pending_.coefficients(mode, rule, how), part), receive);
  }
  [[nodiscard]] bool is_behind() const override { return !pending_.empty(); }
  void synchronize() override { pending_.synchronize(); }

  [[nodiscard]] Matrix<double> slice_sums(std::size_t mode, const RowUpdate& rule,
                                          const Bitif* /*all*/) override {
    synchronize();
    const auto* const counts = std::get_if<MultiplicativeStep>(&rule);
    Matrix<T> sums = products_->download(mode, joint_mttkrp(mode, 0, counts != nullptr));
    if (counts != nullptr && counts->is_boosted) {
      const Matrix<T> boosts = take_factor(mode, Moment::boost, nullptr);
      for (std::size_t i = 0; i < sums.rows() * rank_; ++i) sums.data()[i] *= boosts.data()[i];
    }
    return converted<double>(std::move(sums));
  }

 protected:
  static constexpr Scalar kScalar = FactorProducts<T>::kScalar;

  // Bands keep every multiprocessor busy on a Gram matrix, and keep float32 sums short. A factor
  // has rows of zeros to fill its last one.
  struct Bands {
    std::size_t count, height;

    [[nodiscard]] std::size_t rows() const { return count * height; }
  };

  // Drops any that were queued for the factors as they were.
  virtual void forget_sums() {}
  virtual void solve_in_bands(std::size_t /*mode*/, UpdateRows<PosteriorStep> /*kernel*/,
                              const Bitif* /*part*/) {
    this->lacking();
  }

  void before_change() {
    synchronize();
    forget_sums();
  }

  [[nodiscard]] std::size_t own_rows(std::size_t mode) const {
    return products_->level(mode).rows();
  }
  [[nodiscard]] Bands bands_of(std::size_t mode) const {
    const std::size_t count = std::clamp<std::size_t>((std::size_t{1} << 22) / (rank_ * rank_), 1,
                                                      ceil_div(own_rows(mode), 1024));
    return {count, ceil_div(own_rows(mode), count)};
  }
  [[nodiscard]] std::size_t bytes_for(std::size_t mode) const {
    return bands_of(mode).rows() * products_->stride() * sizeof(T);
  }
  DeviceArray& rows_of(std::size_t mode, Moment moment) {
    if (moment == Moment::mean) return products_->factor(mode);
    DeviceArray& rows = (moment == Moment::variance ? variances_ : previous_)[mode];
    if (!rows.memory) rows = session_.zeros(bytes_for(mode));
    return rows;
  }
  // To cuBLAS, a factor is its own transpose: each row is a column.
  [[nodiscard]] Matrices banded(const DeviceArray& rows, std::size_t mode,
                                bool adjoint = false) const {
    return {rows.get(), products_->stride(), bands_of(mode).height * products_->stride(), adjoint};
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
    return summed_over_team<T>(products_->mttkrp(mode, rows, ratios),
                               std::max(rows, own_rows(mode)) * products_->stride());
  }

  std::size_t rank_;
  Team& team_;
  Session session_;
  PendingUpdates pending_;
  std::unique_ptr<FactorProducts<T>> products_;

 private:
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
                                               banded(products_->factor(mode), mode),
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
    DeviceSummary summary = std::visit(
        [&](const auto& chosen) { return apply(mode, chosen, coefficients, part); }, rule);
    products_->factor_changed(mode);
    return summary;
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
    products_->factor(mode) = factor;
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
    const DeviceArray& factor = products_->factor(mode);
    UpdateRows<Rule> kernel{{},           kScalar, own_rows(mode), products_->stride(), rule,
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

  std::vector<DeviceArray> variances_;
  std::vector<DeviceArray> previous_;
};

}  // namespace modeweave::detail::cuda
