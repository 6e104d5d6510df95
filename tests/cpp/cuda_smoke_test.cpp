// Each call into NVIDIA's libraries, once for each type, on a tiny tensor.
#include "backends.hpp"
#include "tubal_reference.hpp"

namespace modeweave::testing {
namespace {

class Smoke : public OnBackend, public ::testing::WithParamInterface<Backend> {
 protected:
  void SetUp() override { use(GetParam()); }

  // The DCT leaves real slices real, and the FFT makes them complex.
  template <class Check>
  void on_each_type(const Check& check) {
    for (const Scalar scalar :
         {Scalar::float32, Scalar::float64, Scalar::complex64, Scalar::complex128}) {
      const tubal::Tensor a = random_cube({3, 3, 4}, scalar, 1).as(scalar);
      for (const auto transform : {tubal::NamedTransform::fft, tubal::NamedTransform::dct}) {
        SCOPED_TRACE(::testing::Message() << "type " << static_cast<int>(scalar) << ", transform "
                                          << static_cast<int>(transform));
        EXPECT_NO_THROW(
            EXPECT_LT(distance(Cube::of(check(a, {transform, resources, GetParam().scheme})),
                               Cube::of(check(a, {transform}))),
                      1e-3));
      }
    }
  }
};

TEST_P(Smoke, FftAndGemm) {
  on_each_type(
      [](const tubal::Tensor& a, const tubal::Options& on) { return tubal::product(a, a, on); });
}

TEST_P(Smoke, Svd) {
  on_each_type(
      [](const tubal::Tensor& a, const tubal::Options& on) { return tubal::svd(a, {}, on).s; });
}

TEST_P(Smoke, Qr) {
  on_each_type([](const tubal::Tensor& a, const tubal::Options& on) {
    const auto [q, r] = tubal::qr(a, false, on);
    return tubal::product(q, r, {on.transform});
  });
}

TEST_P(Smoke, Inverse) {
  on_each_type([](const tubal::Tensor& a, const tubal::Options& on) { return tubal::inv(a, on); });
}

INSTANTIATE_TEST_SUITE_P(
    On, Smoke,
    ::testing::Values(Backend{"EmulatedBatched", Backend::emulated, tubal::Scheme::batched},
                      Backend{"EmulatedStreamed", Backend::emulated, tubal::Scheme::streamed},
                      Backend{"GpuBatched", Backend::gpu, tubal::Scheme::batched},
                      Backend{"GpuStreamed", Backend::gpu, tubal::Scheme::streamed}),
    [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace modeweave::testing
