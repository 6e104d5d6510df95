// Simulates each mode's MTTKRP at rank 16 on one build of the RTL, and checks it against the CPU.
// Usage: modeweave_fpga_UxC FILE. For each mode it prints the cycles; those of all the units by
// activity; one CPU thread's seconds for the MTTKRP; and the host's seconds and bytes, first to
// prepare the mode and then for each product.
#include <chrono>
#include <iostream>

#include MODEWEAVE_MODEL_HEADER
#include "backends/cpu/mttkrp_engine.hpp"
#include "backends/fpga/accelerator.hpp"
#include "backends/fpga/cards/simulated_card.hpp"
#include "modeweave/modeweave.hpp"

namespace modeweave::bench {
namespace {

using namespace detail;

constexpr std::size_t kRank = 16;

// It does nothing, so that the host's own work can be timed.
class IdleCard final : public fpga::Card {
 public:
  [[nodiscard]] fpga::Geometry geometry() const override {
    return {MODEWEAVE_UNITS, MODEWEAVE_CHANNELS};
  }
  std::unique_ptr<fpga::Bank> allocate(std::size_t /*channel*/, std::size_t words) override {
    return std::make_unique<IdleBank>(words, bytes_moved);
  }
  fpga::Cycles run(const fpga::Banks& /*banks*/) override { return {}; }

  std::size_t bytes_moved = 0;

 private:
  struct IdleBank final : fpga::Bank {
    IdleBank(std::size_t count, std::size_t& total) : held(count), bytes(total) {}
    std::span<fpga::Word> words() override { return held; }
    void send(std::size_t /*at*/, std::size_t count) override {
      bytes += count * sizeof(fpga::Word);
    }
    void fetch(std::size_t at, std::size_t count) override { send(at, count); }

    std::vector<fpga::Word> held;
    std::size_t& bytes;
  };
};

template <class Work>
double median_seconds(std::size_t rounds, const Work& work) {
  std::vector<double> seconds;
  while (seconds.size() < rounds) {
    const auto start = std::chrono::steady_clock::now();
    work();
    seconds.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(seconds);
  return seconds[rounds / 2];
}

void print_hosts_costs(const Bitif& tensor, const std::vector<MatrixView<float>>& factors,
                       std::size_t mode) {
  constexpr std::size_t kRounds = 5;
  IdleCard card;
  std::optional<fpga::Accelerator<float>> host;
  std::cout << ' '
            << median_seconds(kRounds, [&] { (void)host.emplace(tensor, card, 1, 1).tiles(mode); });
  std::cout << ' ' << std::exchange(card.bytes_moved, 0) / kRounds;
  if (host) std::cout << ' ' << median_seconds(kRounds, [&] { host->mttkrp(factors, mode); });
  std::cout << ' ' << card.bytes_moved / kRounds << '\n';
}

void measure(const SparseTensor& x) {
  std::mt19937_64 random(0);
  std::vector<Matrix<float>> factors;
  std::vector<MatrixView<float>> views;
  for (const Index rows : x.shape()) {
    Matrix<float>& factor = factors.emplace_back(rows, kRank);
    std::generate_n(factor.data(), rows * kRank,
                    [&] { return std::generate_canonical<float, 24>(random); });
    views.push_back(factor.view());
  }
  fpga::SimulatedCard<MODEWEAVE_MODEL> card(IdleCard().geometry());
  for (std::size_t mode = 0; mode < x.order(); ++mode) {
    fpga::Accelerator<float> accelerator(Bitif::of(x), card, 1, 1);
    const Matrix<float> actual = accelerator.mttkrp(views, mode);

    MttkrpEngine<float> engine(Bitif::of(x), kRank, mode, 1);
    for (std::size_t m = 0; m < x.order(); ++m) {
      if (m != mode) engine.set_factor(m, views[m]);
    }
    const double seconds = median_seconds(15, [&] { engine.replace_with_mttkrp(mode); });
    const Matrix<float> expected = engine.take_factor(mode);
    const auto close = [](float a, float b) { return std::abs(a - b) <= 1e-4F * std::abs(a); };
    if (!std::equal(expected.data(), expected.data() + expected.rows() * kRank, actual.data(),
                    close)) {
      throw std::runtime_error("the kernel and the CPU disagree");
    }
    const fpga::Cycles& cycles = accelerator.cycles();
    std::cout << cycles.total << ' ' << cycles.loading << ' ' << cycles.computing << ' '
              << cycles.stalled << ' ' << cycles.storing << ' ' << seconds;
    print_hosts_costs(Bitif::of(x), views, mode);
  }
}

}  // namespace
}  // namespace modeweave::bench

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("give a tensor file");
  modeweave::bench::measure(modeweave::read(argv[1]));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
