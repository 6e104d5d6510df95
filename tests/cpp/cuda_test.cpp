// How the CUDA back end uses streams and memory, seen through the emulated GPU.
#include "backends.hpp"
#include "backends/cuda/tubal/resident.hpp"
#include "reference.hpp"
#include "tubal_reference.hpp"

namespace modeweave::testing {
namespace {

using tubal::Scheme;

constexpr Resources kCuda{2, Device::cuda};

tubal::Options on_cuda(Scheme scheme = Scheme::automatic) {
  return {.resources = kCuda, .scheme = scheme};
}

tubal::Tensor sample(const Extents& shape = {6, 6, 5}) {
  return random_cube(shape, Scalar::float64, 1).as(Scalar::float64);
}

TEST(Cuda, RemovingAnyOneEventWaitIsCaught) {
  const tubal::Tensor a = sample();
  const auto run = [&] { tubal::product(a, a, on_cuda(Scheme::streamed)); };
  std::size_t waits = 0;
  {
    const EmulatedGpu gpu;
    run();
    waits = gpu.driver->waits();
  }
  EXPECT_EQ(waits, 2 + 3 + 3 + 1);  // Two uploads, three slices' streams out and back, a download.
  for (std::size_t wait = 0; wait < waits; ++wait) {
    const EmulatedGpu gpu({.dropped_wait = wait});
    refusal(run);  // Reading too early may find NaN.
    EXPECT_FALSE(gpu.driver->faults().empty()) << "wait " << wait;
  }
}

TEST(Cuda, EveryLegalOrderGivesTheSameResult) {
  const tubal::Tensor a = sample({20, 20, 21});
  const Cube expected = Cube::of(a) * Cube::of(a);
  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    const EmulatedGpu gpu({.seed = seed});
    for (const Scheme scheme : {Scheme::batched, Scheme::streamed}) {
      EXPECT_LT(distance(Cube::of(tubal::product(a, a, on_cuda(scheme))), expected), 1e-12);
    }
  }
}

TEST(Cuda, TransfersOverlapTransforms) {
  const EmulatedGpu gpu;
  tubal::product(sample(), sample(), on_cuda());
  EXPECT_GT(gpu.driver->overlaps(Stream::upload), 0);
  tubal::svd(sample(), {}, on_cuda());
  EXPECT_GT(gpu.driver->overlaps(Stream::download), 0);
}

TEST(Cuda, TubalIterationsMoveNoTensors) {
  const EmulatedGpu gpu;
  const auto bytes_of_ten_more = [&](const std::function<void(std::size_t)>& run) {
    const std::size_t start = gpu.driver->counts().bytes;
    run(2);
    const std::size_t short_run = gpu.driver->counts().bytes - start;
    run(12);
    return gpu.driver->counts().bytes - start - 2 * short_run;
  };
  const tubal::Tensor a = sample({30, 30, 8});
  EXPECT_LT(bytes_of_ten_more([&](std::size_t n) { tubal::robust_pca(a, {n}, on_cuda()); }),
            a.size() * 8);
}

TEST(Cuda, TensorsOnTheDeviceStayThere) {
  const EmulatedGpu gpu;
  const tubal::Tensor a = sample();
  const DeviceArray cells = Session({}).upload(a.cells.get(), a.size() * 8);
  // One cell in, so that it is not aligned for cuFFT.
  const tubal::View resident{
      cells.get<double>() + 1, a.scalar, {5, 5, 5}, {25, 5, 1}, Device::cuda};
  const std::size_t before = gpu.driver->counts().bytes;
  const tubal::Tensor product = tubal::product(resident, resident, on_cuda());
  EXPECT_EQ(gpu.driver->counts().bytes, before);
  EXPECT_EQ(product.device, Device::cuda);
  const Cube square = Cube::from(
      {5, 5, 5}, [&](auto i, auto j, auto t) { return a.data<double>()[1 + i * 25 + j * 5 + t]; });
  const tubal::Tensor copy = host_tensor(product.scalar, product.shape);
  Session({}).download(copy.cells.get(), product.cells.get(), product.size() * 8);
  EXPECT_LT(distance(Cube::of(copy), square * square), 1e-12);
  EXPECT_THROW(tubal::product(resident, resident), std::invalid_argument);
}

TEST(Cuda, WorkLargerThanTheCardGoesInChunks) {
  const tubal::Tensor a = sample({12, 12, 100});
  const EmulatedGpu gpu({.capacity = a.size() * 8 * 3 / 4});
  EXPECT_LT(distance(Cube::of(tubal::product(a, a, on_cuda())), Cube::of(tubal::product(a, a))),
            1e-12);
  EXPECT_NEAR(tubal::nuclear_norm(a, on_cuda()), tubal::nuclear_norm(a), 1e-9);
  EXPECT_LT(distance(Cube::of(tubal::robust_pca(a, {3}, on_cuda()).sparse),
                     Cube::of(tubal::robust_pca(a, {3}).sparse)),
            1e-10);
  EXPECT_THROW(tubal::Spectrum(a, on_cuda()), MemoryError);
}

TEST(Cuda, RunningOutOfMemoryAnywhereThrowsAndLeaksNothing) {
  const tubal::Tensor a = sample({34, 4, 2});
  const SparseTensor x = to_tensor(random_cells({9, 8, 7}, 99, 1), {9, 8, 7});
  const std::vector<double> vector(8, 1);
  const std::function<void()> calls[] = {[&] { tubal::svd(a, {}, on_cuda(Scheme::batched)); },
                                         [&] { tubal::qr(a, true, on_cuda(Scheme::streamed)); },
                                         [&] { cp(x, 2, {.max_iters = 1}, kCuda); },
                                         [&] {
                                           tucker(DenseView<double>{a.data<double>(), {34, 4, 2}},
                                                  {2, 2, 2}, {.max_iters = 1}, kCuda);
                                         },
                                         [&] { ttv<double>(x, vector, 1, kCuda); }};
  for (const auto& call : calls) {
    std::size_t allocations = 0;
    {
      const EmulatedGpu gpu;
      call();
      allocations = gpu.driver->allocations();
    }
    for (std::size_t failing = 0; failing < allocations; ++failing) {
      const EmulatedGpu gpu({.failing_allocation = failing});
      EXPECT_THROW(call(), MemoryError);
      EXPECT_EQ(Gpu::current()->pool->bytes_in_use(), 0);
    }
  }
}

TEST(Cuda, ThePoolServesARepeatedCallWithNoNewMemory) {
  const EmulatedGpu gpu;
  for (int call = 0; call < 2; ++call) tubal::svd(sample(), {}, on_cuda());
  const std::size_t allocations = gpu.driver->allocations();
  tubal::svd(sample(), {}, on_cuda());
  EXPECT_EQ(gpu.driver->allocations(), allocations);
}

TEST(Cuda, EveryInfoCodeIsChecked) {
  const EmulatedGpu gpu({.info = -3});
  EXPECT_THROW(tubal::qr(sample(), false, on_cuda(Scheme::streamed)), std::runtime_error);
  for (const Scheme scheme : {Scheme::batched, Scheme::streamed}) {
    EXPECT_THROW(tubal::svd(sample(), {}, on_cuda(scheme)), std::runtime_error);
    EXPECT_THROW(tubal::inv(sample(), on_cuda(scheme)), std::runtime_error);
  }
}

TEST(Cuda, AnSvdThatStopsShortOfItsToleranceIsUsed) {
  const double expected = tubal::nuclear_norm(sample());
  const EmulatedGpu gpu({.info = 7});
  for (const Scheme scheme : {Scheme::batched, Scheme::streamed})
    EXPECT_NEAR(tubal::nuclear_norm(sample(), on_cuda(scheme)), expected, 1e-9);
}

TEST(Cuda, TheEmulatorEnforcesTheLibrariesLimits) {
  EmulatedDriver driver({});
  auto* const memory = static_cast<float*>(driver.allocate(Memory::device, 1 << 20));
  driver.clear(Stream::compute, memory, 1 << 20);
  driver.fft({Scalar::float32, true, 4, 1, memory, memory + 64});
  auto* const copy = static_cast<float*>(driver.allocate(Memory::pinned, sizeof(float)));
  driver.copy(Stream::compute, copy, memory, sizeof(float));
  driver.synchronize();
  EXPECT_TRUE(std::isnan(*copy)) << "a complex-to-real FFT destroys its input";
  EXPECT_TRUE(driver.faults().empty());
  driver.svd(
      Stream::compute,
      {Scalar::float32, 2, 33, 2, memory + 128, reinterpret_cast<int*>(memory), memory + 16384},
      Vectors::full, memory + 64, memory + 1024, memory + 8192);
  driver.release(Memory::device, memory);
  driver.release(Memory::pinned, copy);
  EXPECT_EQ(driver.faults().size(), 1);
}

TEST(Cuda, TheEmulatorCatchesAHostPointerInAKernel) {
  EmulatedDriver driver({});
  const std::vector<double> on_host = {1, 2};
  auto* const on_card = static_cast<double*>(driver.allocate(Memory::device, sizeof(double)));
  driver.launch(Stream::compute, AddParts{{}, Scalar::float64, 1, 2, on_host.data(), on_card});
  driver.release(Memory::device, on_card);
  EXPECT_EQ(driver.faults().size(), __has_builtin(__builtin_clear_padding) ? 1 : 0);
}

TEST(CudaDeathTest, TheHostCannotReadTheEmulatedCardsMemory) {
  const EmulatedGpu gpu;
  Session session({});
  const DeviceArray cells = session.zeros(sizeof(int));
  session.finish();
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(std::exit(*cells.get<int>()), "");
}

TEST(Cuda, TheEmulatorMultipliesFloat32InFloat32) {
  const EmulatedGpu gpu;
  Session session({});
  const std::vector<float> many(1 << 16, 0.1F);
  const DeviceArray a = session.upload(many.data(), many.size() * sizeof(float));
  const DeviceArray sum = session.allocate(sizeof(float));
  session.driver().gemm(Stream::compute, {Scalar::float32,
                                          1,
                                          1,
                                          many.size(),
                                          1,
                                          {a.get(), 1},
                                          {a.get(), many.size()},
                                          {sum.get(), 1}});
  const auto exact = static_cast<float>(std::pow(double{many[0]}, 2) * (1 << 16));
  const float found = session.download<float>(sum, 1)[0];
  EXPECT_TRUE(found != exact && std::abs(found - exact) < 1e-3 * exact) << found;
}

// Smaller slices would hide their work space behind the libraries' fixed needs.
TEST(Cuda, ATallSvdTakesAtMostSixTimesItsTensorAndReturnsItAll) {
#ifdef MODEWEAVE_SANITIZE
  GTEST_SKIP() << "it is too large to sanitize";
#endif
  const tubal::Tensor a = sample({125'000, 8, 16});
  const EmulatedGpu gpu({.capacity = 40 * a.size() * 8});
  const tubal::Tensor s = tubal::svd(a, {}, on_cuda()).s;
  EXPECT_LE(gpu.driver->most_device_bytes(), 6 * a.size() * 8);
  Gpu::current()->pool->trim(0);
  EXPECT_EQ(gpu.driver->device_bytes(), 0);
  EXPECT_LT(distance(Cube::of(s), Cube::of(tubal::svd(a).s)), 1e-9);
}

TEST(Cuda, WorkThatOnlyTheCpuDoesIsRefused) {
  const EmulatedGpu gpu;
  const SparseTensor x = to_tensor(random_cells({3, 3}, 5, 1), {3, 3});
  EXPECT_THROW(ttv_plan(x, 0, kCuda), DeviceError);
}

}  // namespace
}  // namespace modeweave::testing
