// Times MTTKRP on the GPU beside the COO kernel, with the data resident, and compares the results.
// Usage: modeweave_gpu_mttkrp FILE. Prints "kernel rank mode seconds" for each round.
#include <chrono>
#include <iostream>
#include <random>

#include "backends/cuda/mttkrp.hpp"
#include "gpu_coo.hpp"
#include "modeweave/modeweave.hpp"

namespace modeweave::bench {
namespace {

using namespace detail;
using namespace detail::cuda;

double seconds_each(Session& session, const std::function<void()>& queue) {
  constexpr int kCalls = 20;
  session.finish();
  const auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < kCalls; ++call) queue();
  session.finish();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / kCalls;
}

class Contest {
 public:
  // The baseline has a sorted copy for each mode.
  explicit Contest(const SparseTensor& x) : x_(x), session_({}) {
    const Coo<double> stored = x.to_coo();
    for (std::size_t mode = 0; mode < x.order(); ++mode) {
      ModeOrder modes = natural_order(x.order());
      std::rotate(modes.begin(), modes.begin() + static_cast<std::ptrdiff_t>(mode), modes.end());
      const Coo<double> sorted =
          SparseTensor(stored.coords.view(), stored.values, x.shape(),
                       {.traversal = Traversal::lexicographic, .mode_order = modes})
              .to_coo();
      values_.push_back(session_.upload(sorted.values.data(), x.nnz() * sizeof(double)));
      for (const std::size_t other : modes) {
        std::vector<Index> column(x.nnz());
        for (std::size_t i = 0; i < column.size(); ++i)
          column[i] = static_cast<Index>(sorted.coords(i, other));
        indices_.push_back(session_.upload(column.data(), column.size() * sizeof(Index)));
      }
    }
  }

  void run(unsigned rank_bits) {
    const std::size_t rank = std::size_t{1} << rank_bits;
    const std::size_t order = x_.order();
    DeviceMttkrp<double> engine(session_, Bitif::of(x_), rank, 1);
    std::vector<DeviceArray> factors;
    std::mt19937_64 random(0);
    for (std::size_t mode = 0; mode < order; ++mode) {
      Matrix<double> factor(x_.shape()[mode], rank);
      std::generate_n(factor.data(), factor.rows() * rank,
                      [&] { return std::generate_canonical<double, 53>(random); });
      engine.factor(mode) = engine.upload(mode, factor.view());
      factors.push_back(session_.upload(factor.data(), factor.rows() * rank * sizeof(double)));
    }
    for (std::size_t mode = 0; mode < order; ++mode) {
      const std::size_t rows = x_.shape()[mode];
      const DeviceArray out = session_.allocate(rows * rank, Scalar::float64);
      CooPass pass{
          order, x_.nnz(), rows, rank_bits, {}, {}, values_[mode].get<double>(), out.get<double>()};
      for (std::size_t k = 0; k < order; ++k) {
        pass.indices[k] = indices_[mode * order + k].get<Index>();
        pass.factors[k] = factors[(mode + k) % order].get<double>();
      }
      for (int round = 0; round < 5; ++round) {
        std::cout << "coo " << rank << ' ' << mode << ' '
                  << seconds_each(session_, [&] { coo_mttkrp(pass); }) << '\n'
                  << "bitif " << rank << ' ' << mode << ' '
                  << seconds_each(session_, [&] { std::ignore = engine.mttkrp(mode, 0, false); })
                  << '\n';
      }
      const Matrix<double> actual = engine.download(mode, engine.mttkrp(mode, 0, false));
      const std::vector<double> expected = session_.download<double>(out, rows * rank);
      const auto close = [](double a, double b) { return std::abs(a - b) <= 1e-9 * std::abs(a); };
      if (!std::equal(expected.begin(), expected.end(), actual.data(), close)) {
        throw std::runtime_error("the two kernels disagree");
      }
    }
  }

 private:
  const SparseTensor& x_;
  Session session_;
  std::vector<DeviceArray> indices_;
  std::vector<DeviceArray> values_;
};

}  // namespace
}  // namespace modeweave::bench

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("give one tensor file");
  const modeweave::SparseTensor x = modeweave::read(argv[1]);
  if (x.order() < 3 || x.order() > 5) throw std::invalid_argument("the order must be 3 to 5");
  modeweave::bench::Contest contest(x);
  for (const unsigned rank_bits : {4, 5}) contest.run(rank_bits);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
