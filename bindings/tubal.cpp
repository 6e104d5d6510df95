#include <nanobind/stl/array.h>
#include <nanobind/stl/complex.h>

#include "card_arrays.hpp"
#include "core/scalars.hpp"

namespace modeweave::python {
namespace {

using namespace tubal;
using InTensor = nb::ndarray<nb::ro, nb::ndim<3>>;
using InTransform = std::variant<NamedTransform, InMatrix<std::complex<double>>>;

nb::dlpack::dtype dtype_of(Scalar scalar) {
  const auto code =
      detail::is_complex(scalar) ? nb::dlpack::dtype_code::Complex : nb::dlpack::dtype_code::Float;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * detail::size_of(scalar)),
          1};
}

View operand(const InTensor& a, const Resources& resources) {
  const bool on_host = a.device_type() == nb::device::cpu::value;
  if (!on_host) check_card_of(a, resources);
  for (const Scalar s : {Scalar::float32, Scalar::float64, Scalar::complex64, Scalar::complex128}) {
    if (a.dtype() != dtype_of(s)) continue;
    return {a.data(),
            s,
            {a.shape(0), a.shape(1), a.shape(2)},
            {a.stride(0), a.stride(1), a.stride(2)},
            on_host ? Device::cpu : Device::cuda};
  }
  detail::refuse("the array must hold real or complex floating-point numbers");
}

Transform transform_of(const InTransform& transform) {
  if (const auto* name = std::get_if<NamedTransform>(&transform)) return *name;
  return view(std::get<1>(transform));
}

// Options, with the Python object that its transform refers to.
struct TubalSettings {
  InTransform transform;
  Resources resources;
  Scheme scheme;

  [[nodiscard]] Options options() const { return {transform_of(transform), resources, scheme}; }
};

// A NumPy array, or for a GPU's tensor an object with __dlpack__.
nb::object to_python(Tensor a) {
  if (a.device != Device::cpu)
    return card_array(std::move(a.cells), a.shape, dtype_of(a.scalar), a.card);
  const auto* held = new Tensor(std::move(a));
  const nb::capsule keeper(held, [](void* kept) noexcept { delete static_cast<Tensor*>(kept); });
  return nb::ndarray<nb::numpy>(held->cells.get(), 3, held->shape.data(), keeper, nullptr,
                                dtype_of(held->scalar), nb::device::cpu::value)
      .cast();
}

template <class Plain>
nb::object to_python(Plain value) {
  return nb::cast(std::move(value));
}

template <class Part>
nb::object to_python(const Svd<Part>& svd) {
  return nb::make_tuple(to_python(svd.u), to_python(svd.s), to_python(svd.v));
}

template <class Part>
nb::object to_python(const Qr<Part>& qr) {
  return nb::make_tuple(to_python(qr.q), to_python(qr.r));
}

template <class Body>
nb::object compute(const Body& body) {
  return to_python(without_gil(body));
}

// Binds one name for arrays, which take settings last, and for spectra, which carry their own.
template <class... Extra, class Call>
void bind_unary(nb::module_& module, const char* name, Call call) {
  module.def(name, [call](const InTensor& a, Extra... extra, const TubalSettings& settings) {
    return compute(
        [&] { return call(operand(a, settings.resources), extra..., settings.options()); });
  });
  module.def(name, [call](const Spectrum& a, Extra... extra) {
    return compute([&] { return call(a, extra...); });
  });
}

template <class Call>
void bind_binary(nb::module_& module, const char* name, Call call) {
  module.def(name, [call](const InTensor& a, const InTensor& b, const TubalSettings& settings) {
    return compute([&] {
      return call(operand(a, settings.resources), operand(b, settings.resources),
                  settings.options());
    });
  });
  module.def(name, [call](const Spectrum& a, const Spectrum& b) {
    return compute([&] { return call(a, b); });
  });
}

nb::tuple recover(const InTensor& a, bool completion, std::size_t max_iters,
                  std::optional<double> tol, std::optional<double> sparsity, bool adapt_sparsity,
                  std::size_t channels, const std::optional<nb::callable>& progress,
                  const TubalSettings& settings) {
  RecoveryOptions options{max_iters, tol, sparsity, {}, adapt_sparsity, channels};
  options.progress = [&](std::size_t iteration, double residual) {
    detail::check_interrupt();
    if (!progress) return;
    const nb::gil_scoped_acquire held;
    (*progress)(iteration, residual);
  };
  const Recovery found = without_gil([&] {
    return (completion ? tubal::complete : robust_pca)(operand(a, settings.resources), options,
                                                       settings.options());
  });
  return nb::make_tuple(
      to_python(found.low_rank), completion ? nb::none() : to_python(found.sparse), found.converged,
      found.iterations, found.residual, found.rank, found.sparsity, found.empty_slices);
}

void bind_types(nb::module_& module) {
  nb::enum_<Scalar>(module, "Scalar")
      .value("float32", Scalar::float32)
      .value("float64", Scalar::float64)
      .value("complex64", Scalar::complex64)
      .value("complex128", Scalar::complex128);
  nb::enum_<NamedTransform>(module, "NamedTransform")
      .value("fft", NamedTransform::fft)
      .value("dct", NamedTransform::dct);
  nb::enum_<Scheme>(module, "Scheme")
      .value("auto", Scheme::automatic)
      .value("batched", Scheme::batched)
      .value("streamed", Scheme::streamed);
  nb::class_<TubalSettings>(module, "TubalSettings")
      .def(nb::init<InTransform, Resources, Scheme>());
  nb::class_<SvdOptions>(module, "SvdOptions")
      .def(nb::init<std::size_t, bool, bool, std::uint64_t>());
  nb::class_<Spectrum>(module, "Spectrum")
      .def_prop_ro("shape", &Spectrum::shape)
      .def_prop_ro("scalar", &Spectrum::scalar)
      .def("to_tensor", [](const Spectrum& a) { return compute([&] { return a.to_tensor(); }); });
}

}  // namespace

#define MODEWEAVE_BY_NAME(name) \
  "t_" #name, [](const auto&... arguments) { return tubal::name(arguments...); }

void bind_tubal(nb::module_& module) {
  bind_types(module);
  bind_binary(module, MODEWEAVE_BY_NAME(product));
  bind_binary(module, MODEWEAVE_BY_NAME(solve));
  bind_unary(module, MODEWEAVE_BY_NAME(transpose));
  bind_unary(module, MODEWEAVE_BY_NAME(inv));
  bind_unary(module, MODEWEAVE_BY_NAME(normalize));
  bind_unary(module, MODEWEAVE_BY_NAME(spectral_norm));
  bind_unary(module, MODEWEAVE_BY_NAME(nuclear_norm));
  bind_unary<SvdOptions>(module, MODEWEAVE_BY_NAME(svd));
  bind_unary<bool>(module, MODEWEAVE_BY_NAME(qr));
  bind_unary<std::optional<double>>(module, MODEWEAVE_BY_NAME(rank));
  module.def("t_spectrum", [](const InTensor& a, const TubalSettings& settings) {
    return compute([&] { return Spectrum(operand(a, settings.resources), settings.options()); });
  });
  module.def("t_fft", [](const InTensor& a, bool inverse, const TubalSettings& settings) {
    return compute(
        [&] { return (inverse ? ifft : fft)(operand(a, settings.resources), settings.options()); });
  });
  module.def("t_eye", [](std::size_t n, std::size_t length, Scalar scalar, const InTransform& by) {
    return compute([&] { return eye(n, length, scalar, transform_of(by)); });
  });
  module.def("t_compress", [](const InTensor& a, const SvdOptions& svd, std::optional<double> error,
                              const TubalSettings& settings) {
    const Compressed found = without_gil([&] {
      return compress(operand(a, settings.resources), {svd.rank, error, svd.exact, svd.seed},
                      settings.options());
    });
    return nb::make_tuple(to_python(found.factors), found.error);
  });
  module.def("t_recover", recover);
}

}  // namespace modeweave::python
