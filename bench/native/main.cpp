// Usage: modeweave_bench formats|traversals|limits FILE THREADS ROUNDS
// Prints one "name value" line a measurement. Times are seconds, over all modes, one line a round.
#include <chrono>
#include <cmath>
#include <iostream>
#include <map>
#include <numeric>
#include <random>

#include "backends/cpu/mttkrp_engine.hpp"
#include "balance.hpp"
#include "baseline.hpp"
#include "limits.hpp"
#include "modeweave/modeweave.hpp"

namespace modeweave::bench {
namespace {

// The result is freed after the clock stops.
template <class Body>
double seconds(const Body& body) {
  const auto start = std::chrono::steady_clock::now();
  const auto elapsed = [&] {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
    return elapsed();
  } else {
    const auto result = body();
    return elapsed();
  }
}

double sum_of_squares(std::span<const double> values) {
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
}

class Bench {
 public:
  Bench(const SparseTensor& x, int threads) {
    const auto [coords, values] = x.to_coo();
    input_ = {x.shape(), {x.order(), values.size()}, values, threads};
    std::mt19937_64 random(x.nnz());
    for (std::size_t m = 0; m < x.order(); ++m) {
      for (std::size_t i = 0; i < values.size(); ++i)
        input_.coords(m, i) = static_cast<std::int32_t>(coords(i, m));
      for (double& item : factors_.emplace_back(make_row_store<double>(x.shape()[m] * kRank))) {
        item = std::generate_canonical<double, 53>(random);
      }
    }
    out_ = make_row_store<double>(std::ranges::max(x.shape()) * kRank);
  }

  void add_formats() {
    const SparseTensor x = add_engine("bitif", Traversal::automatic);
    add_build("bitif_ordered", Traversal::lexicographic);
    for (const auto& [name, make] :
         {std::pair{"coo", &make_coo}, {"csf", &make_csf}, {"hicoo", &make_hicoo}}) {
      const std::shared_ptr<Format> format = make(input_);
      format->prepare_mttkrp();
      check_against(x, *format, name);
      if (make != make_coo)
        timers_[concat("convert.", name)] = [this, make = make] {
          return seconds([&] { return make(input_); });
        };
      add_by_mode(concat("ttv.", name),
                  [=, this](auto m) { return format->ttv(factors_[m].data(), m); });
      add_by_mode(concat("mttkrp.", name),
                  [=, this](auto m) { format->mttkrp(factors_, m, out_.data()); });
    }
    const std::shared_ptr<Format> tiled = make_tiled_coo(Bitif::of(x), factors_, input_.threads);
    add_by_mode("mttkrp.tiled_coo", [=, this](auto m) { tiled->mttkrp(factors_, m, out_.data()); });
    check_against(x, *tiled, "tiled COO");
  }

  void add_traversals() {
    for (const auto& [name, traversal] : {std::pair{"auto", Traversal::automatic},
                                          {"lexicographic", Traversal::lexicographic},
                                          {"z", Traversal::z},
                                          {"hilbert", Traversal::hilbert},
                                          {"tiled", Traversal::tiled}}) {
      const SparseTensor x = add_engine(name, traversal);
      std::cout << "index_bytes." << name << ' ' << x.nbytes() - Bitif::of(x).value_bytes() << '\n';
    }
  }

  void add_limits() {
    const SparseTensor x = add_engine("bitif", Traversal::automatic);
    timers_.erase("convert.bitif");
    const auto limits = std::make_shared<Limits>(Bitif::of(x), input_.threads);
    add_by_mode("ttm.bitif",
                [=, this](auto m) { return ttm(x, factor(m).transposed(), m, {input_.threads}); });
    std::vector<TtvPlan<double>> plans;
    plans.reserve(x.order());
    for (std::size_t m = 0; m < x.order(); ++m)
      std::ignore = plans.emplace_back(x, m, Resources{input_.threads})(vector(m));
    add_by_mode("ttv.planned", [=, this](auto m) { return plans[m](vector(m)); });
    add_by_mode("mttkrp.public",
                [=, this](auto m) { return mttkrp(x, factors(), m, {input_.threads}); });
    add_by_mode("mttkrp.limit", [=](auto m) { limits->mttkrp(m); });
    add_by_mode("ttv.limit", [=](auto m) { limits->ttv(m); });
    add_by_mode("ttm.limit", [=](auto m) { limits->ttm(m); });
    const Balance balance = count_balance(Bitif::of(x), 64);
    std::cout << "balance.work " << balance.work << "\nbalance.worst_mode " << balance.worst_mode
              << "\nbalance.longest_copies " << balance.longest_copies << '\n';
  }

  void run(int rounds) {
    for (int round = 0; round < rounds; ++round) {
      for (const auto& [name, timer] : timers_) std::cout << name << ' ' << timer() << '\n';
    }
  }

 private:
  [[nodiscard]] MatrixView<double> factor(std::size_t m) const {
    return {factors_[m].data(), input_.shape[m], kRank};
  }
  [[nodiscard]] std::vector<MatrixView<double>> factors() const {
    std::vector<MatrixView<double>> views(factors_.size());
    for (std::size_t m = 0; m < views.size(); ++m) views[m] = factor(m);
    return views;
  }
  [[nodiscard]] std::span<const double> vector(std::size_t m) const {
    return {factors_[m].data(), input_.shape[m]};
  }
  [[nodiscard]] SparseTensor build(Traversal traversal) const {
    return {input_.coords.view().transposed(),
            input_.values,
            input_.shape,
            {.traversal = traversal, .threads = input_.threads}};
  }

  void add_build(const std::string& name, Traversal traversal) {
    timers_["convert." + name] = [=, this] { return seconds([&] { return build(traversal); }); };
  }

  template <class Body>
  void add_by_mode(const std::string& name, const Body& body) {
    timers_[name] = [=, this] {
      double total = 0;
      for (std::size_t m = 0; m < input_.shape.size(); ++m)
        total += seconds([&] { return body(m); });
      return total;
    };
  }

  // Like the baselines', MTTKRP is timed with its factors already in its own layout.
  SparseTensor add_engine(const std::string& name, Traversal traversal) {
    SparseTensor x = build(traversal);
    add_build(name, traversal);
    add_by_mode("ttv." + name,
                [=, this](auto m) { return ttv(x, vector(m), m, {input_.threads}); });
    std::vector<std::shared_ptr<MttkrpEngine<double>>> engines;
    for (std::size_t mode = 0; mode < x.order(); ++mode) {
      engines.push_back(
          std::make_shared<MttkrpEngine<double>>(Bitif::of(x), kRank, mode, input_.threads));
      for (std::size_t m = 0; m < x.order(); ++m) engines[mode]->set_factor(m, factor(m));
    }
    add_by_mode("mttkrp." + name, [engines](auto m) { engines[m]->replace_with_mttkrp(m); });
    return x;
  }

  void check_against(const SparseTensor& x, Format& format, const char* name) {
    for (std::size_t m = 0; m < x.order(); ++m) {
      const auto expect = [&](double actual, std::span<const double> expected, const char* kernel) {
        if (!(std::abs(actual - sum_of_squares(expected)) <= 1e-8 * actual))
          refuse(name, "'s ", kernel, " differs on mode ", m);
      };
      double squares = 0;
      for (const TtvPart& part : format.ttv(factors_[m].data(), m))
        squares += sum_of_squares(part.values);
      expect(squares, ttv(x, vector(m), m).to_coo().values, "TTV");
      format.mttkrp(factors_, m, out_.data());
      const std::size_t size = x.shape()[m] * kRank;
      expect(sum_of_squares({out_.data(), size}), {mttkrp(x, factors(), m).data(), size}, "MTTKRP");
    }
  }

  Input input_;
  Rows factors_;
  Buffer<double> out_;
  std::map<std::string, std::function<double()>> timers_;
};

}  // namespace
}  // namespace modeweave::bench

int main(int argc, char** argv) try {
  using namespace modeweave;
  using bench::Bench;
  if (argc != 5)
    detail::refuse("usage: modeweave_bench formats|traversals|limits FILE THREADS ROUNDS");
  const std::map<std::string, void (Bench::*)()> suites = {{"formats", &Bench::add_formats},
                                                           {"traversals", &Bench::add_traversals},
                                                           {"limits", &Bench::add_limits}};
  Bench bench(read(argv[2], {.build = {.traversal = Traversal::lexicographic}}),
              std::stoi(argv[3]));
  (bench.*suites.at(argv[1]))();
  bench.run(std::stoi(argv[4]));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
