// Every tubal operation, on every back end and scheme, against the block-circulant definition.
#include "backends.hpp"
#include "reference.hpp"
#include "tubal_reference.hpp"

namespace modeweave::testing {
namespace {

using tubal::NamedTransform;
using tubal::Scheme;

constexpr Scalar kScalars[] = {Scalar::float64, Scalar::complex128, Scalar::float32,
                               Scalar::complex64};
// Enough for one of the tests' slices, and too little for a whole tensor's.
constexpr std::size_t kLittleMemory = 600'000;
constexpr Backend kBackends[] = {
    {"Cpu", Backend::cpu},
    {"EmulatedBatched", Backend::emulated, Scheme::batched},
    {"EmulatedStreamed", Backend::emulated, Scheme::streamed},
    {"EmulatedChunked", Backend::emulated, Scheme::streamed, kLittleMemory},
    {"GpuBatched", Backend::gpu, Scheme::batched},
    {"GpuStreamed", Backend::gpu, Scheme::streamed},
    {"GpuChunked", Backend::gpu, Scheme::automatic, kLittleMemory}};

double tolerance(Scalar scalar) { return is_single(scalar) ? 1e-4 : 1e-10; }

class Tubal : public OnBackend, public ::testing::WithParamInterface<Backend> {
 protected:
  void SetUp() override {
    use(GetParam());
    options = {NamedTransform::fft, resources, GetParam().scheme};
  }

  static void expect_orthonormal(const Cube& q, Scalar scalar) {
    EXPECT_LT(distance(adjoint(q) * q, identity(q.shape[1], q.shape[2])), tolerance(scalar));
  }

  void check_svd(const Cube& a, Scalar scalar, const tubal::SvdOptions& wanted) const {
    const auto found = tubal::svd(a.as(scalar), wanted, options);
    const Cube u = Cube::of(found.u);
    const Cube s = Cube::of(found.s);
    const Cube v = Cube::of(found.v);
    EXPECT_EQ(found.u.scalar, scalar);
    EXPECT_LT(distance(u * s * adjoint(v), a), tolerance(scalar));
    expect_orthonormal(u, scalar);
    expect_orthonormal(v, scalar);
    // Diagonal, real, not negative and descending: with the above, only an SVD is all of these.
    const Cube values = transformed(transform_matrix(NamedTransform::fft, s.shape[2]), s);
    const Cube tidy = Cube::from(s.shape, [&](auto i, auto j, auto k) {
      if (i != j) return 0.0;
      return std::min(std::abs(values(i, i, k)),
                      i == 0 ? HUGE_VAL : std::abs(values(i - 1, i - 1, k)));
    });
    EXPECT_LT(distance(values, tidy), tolerance(scalar));
  }

  void check_qr(const Cube& a, Scalar scalar, bool full) const {
    const auto found = tubal::qr(a.as(scalar), full, options);
    const Cube r = Cube::of(found.r);
    EXPECT_LT(distance(Cube::of(found.q) * r, a), tolerance(scalar));
    expect_orthonormal(Cube::of(found.q), scalar);
    EXPECT_EQ(distance(r, Cube::from(r.shape, [&](auto i, auto j,
                                                  auto t) { return i <= j ? r(i, j, t) : 0; })),
              0);
  }

  void check_everything(const Cube& a, Scalar scalar, std::size_t rank, bool full) const {
    SCOPED_TRACE(::testing::Message() << ::testing::PrintToString(a.shape) << ", scalar "
                                      << static_cast<int>(scalar) << ", rank " << rank);
    const Cube b = random_cube({a.shape[1], 2, a.shape[2]}, scalar, 9);
    const Cube product = a * b;
    EXPECT_LT(distance(Cube::of(tubal::product(a.as(scalar), b.as(scalar), options)), product),
              tolerance(scalar));
    EXPECT_LT(distance(Cube::of(tubal::transpose(a.as(scalar), options)), adjoint(a)),
              tolerance(scalar));
    const Cube x = Cube::of(tubal::solve(a.as(scalar), product.as(scalar), options));
    EXPECT_LT(distance(a * x, product), 10 * tolerance(scalar));
    EXPECT_EQ(tubal::rank(a.as(scalar), {}, options), rank);
    check_svd(a, scalar, {.full = full});
    check_qr(a, scalar, full);
  }

  tubal::Options options;
};

TEST_P(Tubal, SmallTensorsMatchTheDefinitionAtEveryLength) {
  std::size_t turn = 0;
  for (const std::size_t length : {1, 2, 3, 4, 7, 64}) {
    for (const Scalar scalar : kScalars) {
      if (length == 64 && scalar != Scalar::float64) continue;
      const auto draw = [&](std::size_t rows, std::size_t cols) {
        return random_cube({rows, cols, length}, scalar, turn++);
      };
      check_everything(draw(5, 3), scalar, 3, true);
      check_everything(draw(2, 4), scalar, 2, length % 2 == 0);
      check_everything(Cube{{3, 2, length}}, scalar, 0, false);
      check_everything(draw(4, 1) * draw(1, 3), scalar, 1, false);
    }
  }
}

TEST_P(Tubal, SlicesPastOnePanelMatchTheDefinition) {
  check_everything(random_cube({45, 37, 3}, Scalar::float64, 1), Scalar::float64, 37, true);
  check_everything(random_cube({33, 70, 2}, Scalar::complex64, 2), Scalar::complex64, 33, false);
  check_everything(
      random_cube({70, 5, 1}, Scalar::float32, 3) * random_cube({5, 66, 1}, Scalar::float32, 4),
      Scalar::float32, 5, false);
  check_everything(Cube{{40, 9, 2}}, Scalar::float64, 0, true);
}

TEST_P(Tubal, InversesAndIdentitiesMatchTheDefinition) {
  for (const Scalar scalar : kScalars) {
    for (const std::size_t length : {1, 4, 7}) {
      const Cube a = random_cube({6, 6, length}, scalar, length);
      EXPECT_LT(distance(a * Cube::of(tubal::inv(a.as(scalar), options)), identity(6, length)),
                tolerance(scalar));
      EXPECT_EQ(distance(Cube::of(tubal::eye(6, length, scalar)), identity(6, length)), 0);
    }
    const Cube flat = random_cube({6, 5, 4}, scalar, 1) * random_cube({5, 6, 4}, scalar, 2);
    for (const Cube& singular : {flat, Cube{flat.shape}}) {
      EXPECT_TRUE(refusal([&] {
                    tubal::inv(singular.as(scalar), options);
                  }).starts_with("the tensor is singular"));
    }
  }
}

TEST_P(Tubal, EachTransformMultipliesEachTubeByItsMatrix) {
  for (const std::size_t length : {1, 2, 5, 8}) {
    const Matrix<Complex> dft = transform_matrix(NamedTransform::fft, length);
    const Matrix<Complex> dct = transform_matrix(NamedTransform::dct, length);
    Matrix<Complex> skewed = dct;
    skewed(0, length - 1) += Complex(0.5, 0.5);
    const std::pair<tubal::Transform, const Matrix<Complex>*> transforms[] = {
        {NamedTransform::fft, &dft},
        {NamedTransform::dct, &dct},
        {dft.view(), &dft},
        {dct.view(), &dct},
        {skewed.view(), &skewed}};
    for (const auto& [transform, matrix] : transforms) {
      options.transform = transform;
      for (const Scalar scalar : kScalars) {
        const Cube a = random_cube({37, 3, length}, scalar, 1);
        const Cube b = random_cube({3, 1, length}, scalar, 2);
        const Cube a_hat = transformed(*matrix, a);
        const Cube b_hat = transformed(*matrix, b);
        EXPECT_LT(distance(Cube::of(tubal::fft(a.as(scalar), options)), a_hat), tolerance(scalar));
        EXPECT_LT(distance(transformed(*matrix, Cube::of(tubal::ifft(a.as(scalar), options))), a),
                  tolerance(scalar));
        const Cube expected = Cube::from({37, 1, length}, [&](auto i, auto, auto k) {
          return a_hat(i, 0, k) * b_hat(0, 0, k) + a_hat(i, 1, k) * b_hat(1, 0, k) +
                 a_hat(i, 2, k) * b_hat(2, 0, k);
        });
        const Cube product = Cube::of(tubal::product(a.as(scalar), b.as(scalar), options));
        EXPECT_LT(distance(transformed(*matrix, product), expected), tolerance(scalar));
      }
    }
  }
}

TEST_P(Tubal, ViewsMayHaveAnyStrides) {
  const Cube stored = random_cube({21, 40, 50}, Scalar::float64, 1);
  const tubal::Tensor cells = stored.as(Scalar::float64);
  const tubal::View view{&cells.data<double>()[49], Scalar::float64, {25, 40, 21}, {-2, 50, 2000}};
  const Cube a =
      Cube::from(view.shape, [&](auto i, auto j, auto t) { return stored(t, j, 49 - 2 * i); });
  const Cube b = random_cube({40, 1, 21}, Scalar::float64, 2);
  EXPECT_LT(distance(Cube::of(tubal::product(view, b.as(Scalar::float64), options)), a * b), 1e-12);
  EXPECT_EQ(distance(Cube::of(tubal::transpose(view, options)), adjoint(a)), 0);
  const Cube spectrum = transformed(transform_matrix(NamedTransform::fft, 21), a);
  EXPECT_LT(distance(Cube::of(tubal::fft(view, options)), spectrum), 1e-12);
}

TEST_P(Tubal, ARandomisedSvdFindsALowRankExactly) {
  const Cube a =
      random_cube({50, 3, 4}, Scalar::float64, 1) * random_cube({3, 45, 4}, Scalar::float64, 2);
  check_svd(a, Scalar::float64, {.rank = 4});
  EXPECT_LT(tubal::compress(a.as(Scalar::float64), {.rank = 3}, options).error, 1e-12);
  EXPECT_EQ(tubal::compress(a.as(Scalar::float64), {.error = 1e-9}, options).factors.u.shape[1], 3);
}

TEST_P(Tubal, SpectraChain) {
  const Cube a = random_cube({4, 4, 6}, Scalar::float64, 1);
  const tubal::Spectrum a_hat(a.as(Scalar::float64), options);
  const auto [u, s, v] = tubal::svd(a_hat);
  const tubal::Spectrum again = tubal::product(tubal::product(u, s), tubal::transpose(v));
  EXPECT_LT(distance(Cube::of(tubal::product(again, a_hat).to_tensor()), a * a), 1e-12);
}

TEST_P(Tubal, CompletionAndRobustPcaRecoverALowRank) {
  const Cube clean =
      random_cube({24, 1, 6}, Scalar::float64, 1) * random_cube({1, 24, 6}, Scalar::float64, 2);
  Cube holed = clean;
  Cube spiked = clean;
  std::mt19937_64 random(3);
  for (std::size_t i = 0; i < clean.cells.size(); ++i) {
    if (random() % 4 == 0) holed.cells[i] = NAN;
    if (random() % 40 == 0) spiked.cells[i] += 50;
  }
  for (const tubal::Recovery& found :
       {tubal::complete(holed.as(Scalar::float64), {}, options),
        tubal::robust_pca(spiked.as(Scalar::float64), {}, options)}) {
    EXPECT_TRUE(found.converged);
    EXPECT_EQ(found.rank, 1);
    EXPECT_LT(distance(Cube::of(found.low_rank), clean), 1e-6);
  }
}

TEST_P(Tubal, RobustPcaOfOrderFourFillsGapsAndEmptySlicesInSinglePrecision) {
  const Cube clean = Cube::from({16, 16, 6}, [](auto i, auto j, auto k) {
    return (20.0 + i) * (2 + std::sin(j)) * (1.0 + k % 2) / 50;
  });
  Cube spoilt = clean;
  std::mt19937_64 random(3);
  for (std::size_t i = 0; i < clean.cells.size(); ++i) {
    if (random() % 60 == 0) spoilt.cells[i] += 50;
    if (random() % 20 == 0 || i / (std::size_t{16} * 6) == 5) spoilt.cells[i] = NAN;
  }
  const tubal::Recovery found = tubal::robust_pca(spoilt.as(Scalar::float32),
                                                  {.adapt_sparsity = true, .channels = 2}, options);
  EXPECT_TRUE(found.converged);
  EXPECT_EQ(found.empty_slices[0], std::vector<std::size_t>{5});
  EXPECT_LT(distance(Cube::of(found.low_rank), clean), 1e-3);
}

TEST_P(Tubal, FillRecoversAProduct) {
  if (GetParam().scheme == Scheme::streamed) GTEST_SKIP() << "fill chooses its own scheme";
  const auto truth = [](std::size_t cell) {
    const std::size_t row = cell / 6;
    return (1.0 + static_cast<double>(row)) * (2 + std::sin(cell % 6));
  };
  std::vector<double> cells;
  for (std::size_t cell = 0; cell < 48; ++cell) cells.push_back(cell % 13 == 7 ? NAN : truth(cell));
  const Filled found = fill({cells.data(), {8, 6}}, {}, resources);
  for (std::size_t cell = 0; cell < cells.size(); ++cell)
    EXPECT_NEAR(found.cells[cell], truth(cell), 0.02);
}

TEST_P(Tubal, CellsThatAreNotFiniteAreRefused) {
  const tubal::Tensor good = random_cube({3, 3, 4}, Scalar::float32, 1).as(Scalar::float32);
  const tubal::Tensor bad = Cube::of(good).as(Scalar::float32);
  bad.data<float>()[17] = NAN;
  EXPECT_THROW(tubal::product(good, bad, options), std::invalid_argument);
  EXPECT_THROW(tubal::svd(bad, {}, options), std::invalid_argument);
  EXPECT_THROW(tubal::qr(bad, false, options), std::invalid_argument);
  EXPECT_THROW(tubal::inv(bad, options), std::invalid_argument);
  EXPECT_THROW(tubal::Spectrum(bad, options), std::invalid_argument);
  EXPECT_EQ(tubal::rank(good, {}, options), 3);
}

INSTANTIATE_TEST_SUITE_P(On, Tubal, ::testing::ValuesIn(kBackends),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace modeweave::testing
