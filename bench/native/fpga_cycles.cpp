// Simulates each mode's MTTKRP at rank 16 on one build of the RTL, and checks it against the CPU.
// Usage: modeweave_fpga_UxC FILE TILE_ROWS SNAKE PING_PONG. For each mode it prints the tiles, the
// cycles, those of all the units by activity, and one CPU thread's seconds.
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

void measure(const SparseTensor& x, const fpga::Geometry& geometry) {
  std::mt19937_64 random(0);
  std::vector<Matrix<float>> factors;
  std::vector<MatrixView<float>> views;
  for (const Index rows : x.shape()) {
    Matrix<float>& factor = factors.emplace_back(rows, kRank);
    std::generate_n(factor.data(), rows * kRank,
                    [&] { return std::generate_canonical<float, 24>(random); });
    views.push_back(factor.view());
  }
  fpga::SimulatedCard<MODEWEAVE_MODEL> card(geometry);
  for (std::size_t mode = 0; mode < 3; ++mode) {
    fpga::Accelerator<float> accelerator(Bitif::of(x), card, 1, 1);
    const Matrix<float> actual = accelerator.mttkrp(views, mode);

    MttkrpEngine<float> engine(Bitif::of(x), kRank, mode, 1);
    for (std::size_t m = 0; m < 3; ++m) {
      if (m != mode) engine.set_factor(m, views[m]);
    }
    std::vector<double> seconds;
    for (int round = 0; round < 15; ++round) {
      const auto start = std::chrono::steady_clock::now();
      engine.replace_with_mttkrp(mode);
      seconds.push_back(
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    std::ranges::sort(seconds);
    const Matrix<float> expected = engine.take_factor(mode);
    const auto close = [](float a, float b) { return std::abs(a - b) <= 1e-4F * std::abs(a); };
    if (!std::equal(expected.data(), expected.data() + expected.rows() * kRank, actual.data(),
                    close)) {
      throw std::runtime_error("the kernel and the CPU disagree");
    }
    const fpga::Cycles& cycles = accelerator.cycles();
    std::cout << accelerator.tiles(mode) << ' ' << cycles.total << ' ' << cycles.loading << ' '
              << cycles.computing << ' ' << cycles.stalled << ' ' << cycles.storing << ' '
              << seconds[7] << '\n';
  }
}

}  // namespace
}  // namespace modeweave::bench

int main(int argc, char** argv) try {
  if (argc != 5) throw std::invalid_argument("give a tensor file, the tile rows, and 0 or 1 twice");
  modeweave::bench::measure(
      modeweave::read(argv[1]),
      {MODEWEAVE_UNITS, MODEWEAVE_CHANNELS, std::stoul(argv[2]), *argv[3] == '1', *argv[4] == '1'});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
