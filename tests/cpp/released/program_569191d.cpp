// A program written against release 569191d. It must compile and pass unchanged for ever, so it
// leans on all that a caller may: the order and types of fields, and which header declares what.
#include <unistd.h>

#include <cmath>
#include <iostream>
#include <modeweave/answers.hpp>
#include <modeweave/modeweave.hpp>

namespace mw = modeweave;

namespace {

static_assert(std::is_same_v<decltype(mw::CpOptions::nonnegative), bool>);
static_assert(std::is_same_v<decltype(mw::CpOptions::reg), std::optional<double>>);
static_assert(std::is_same_v<decltype(mw::CpOptions::init), std::vector<mw::MatrixView<double>>>);
static_assert(std::is_same_v<decltype(mw::CpOptions::frozen), std::vector<std::size_t>>);
static_assert(static_cast<int>(mw::Loss::poisson) == 1 && static_cast<int>(mw::Device::fpga) == 3);

void expect(const char* what, double found, double wanted) {
  if (!(std::abs(found - wanted) < 1e-4))
    throw std::runtime_error(what + (" is " + std::to_string(found)));
}

// The outer product of (1, 2) and (3, 4).
constexpr std::int64_t kCoords[] = {0, 0, 0, 1, 1, 0, 1, 1};
constexpr double kValues[] = {3, 4, 6, 8};
constexpr mw::MatrixView<std::int64_t> kCells{kCoords, 4, 2};

void fit_and_apply(const mw::SparseTensor& x) {
  const double norm = std::sqrt(125.0);
  std::size_t calls = 0;
  const mw::CpOptions in_order{{},     7,
                               3,      0.0,
                               {1, 0}, [&](std::size_t, double) { ++calls; },
                               {},     mw::Loss::gaussian,
                               true,   mw::Missing::zero,
                               {},     0.0,
                               {},     0.1,
                               {},     false};
  const mw::CpModel<double> model = mw::cp(x, 1, in_order, {1, mw::Device::cpu});
  expect("the weight", model.weights[0], norm);
  expect("the number of calls", static_cast<double>(calls), 3);
  expect("float32's weight", mw::cp<float>(x, 1, {.loss = mw::Loss::poisson}).weights[0], norm);
  expect("a dense fit", mw::cp(mw::DenseView<double>{kValues, {2, 2}}, 1).fit, 1);

  const mw::CpView<double> view{
      model.weights, model.view().factors, {mw::Loss::gaussian, false, mw::Missing::zero, 2.0}};
  expect("a prediction", mw::predict(view, kCells)[3], 8);
  expect("a projected row", mw::project(view, {kCells, kValues}, 0)(1, 0), 2 / std::sqrt(5.0));
  expect("a slice's error", mw::slice_errors(view, x, 1)[0], 0);
  const double observed[] = {7, 4, 6, 8};
  expect("a surprise", mw::surprise(view, kValues, observed)[0], 2);
  const auto [coords, seen, expected, surprise] = mw::strangest(view, {kCells, observed}, 1)[0];
  expect("the strangest cell's error", seen - expected, 4);

  const mw::TuckerModel tucker = mw::tucker(x, {1, 1}, {3, 5, 0.0, {}, {}});
  expect("Tucker's core", tucker.core[0], norm);
  expect("Tucker's prediction", mw::predict(tucker.view(), kCells)[2], 6);
}

void multiply(const mw::SparseTensor& x) {
  const double ones[] = {1, 1};
  expect("TTV", mw::ttv<double>(x, ones, 0).to_coo().values[1], 12);
  expect("TTM", mw::to_dense(mw::ttm<double>(x, {ones, 1, 2}, 1)).data()[1], 14);
  expect("MTTKRP", mw::mttkrp<double>(x, {{ones, 2, 1}, {ones, 2, 1}}, 0)(0, 0), 7);
  const mw::tubal::View tubes = mw::tubal::View::of(kValues, {1, 1, 4});
  expect("a t-product", mw::tubal::product(tubes, tubes).data<double>()[0], 109);
  expect("a spectral norm", mw::tubal::spectral_norm(mw::tubal::Spectrum(tubes)), 21);
}

}  // namespace

int main() {
  try {
    const auto path =
        std::filesystem::temp_directory_path() / (std::to_string(getpid()) + ".bitif");
    mw::write({kCells, kValues, {2, 2}, {mw::Duplicates::error, mw::Traversal::z, {}, 1}}, path);
    const mw::SparseTensor x = mw::read(path, {1, {}});
    std::filesystem::remove(path);
    fit_and_apply(x);
    multiply(x);
    return mw::devices()[0].available ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
