#include "api/tubal_call.hpp"

#include "api/checks.hpp"
#include "core/memory.hpp"

#include "backends/cpu/tubal/backend.hpp"
#include "backends/cuda/backends.hpp"
#include "models/tubal/basis.hpp"

namespace modeweave::detail {
namespace {

void check_view(const View& a, Device device) {
  for (const std::size_t size : a.shape) {
    if (size < 1 || size > INT32_MAX) {
      refuse("the tensor is ", describe(a.shape), ", but each size must be 1 to ", INT32_MAX);
    }
  }
  if (a.device != Device::cpu && a.device != device) {
    refuse("the tensor is on a GPU, so the device must be 'cuda'");
  }
}

TubalSetting make_setting(const View& a, const tubal::Options& options, bool whole) {
  check_view(a, options.resources.device);
  const auto make = whole ? make_whole_basis : make_basis;
  return {std::make_shared<const Basis>(make(options.transform, a.shape[2], a.scalar)),
          options.resources, options.scheme, a.device};
}

}  // namespace

TubalCallBase::TubalCallBase(TubalSetting setting, double peak_tubes)
    : setting_(std::move(setting)) {
  const double bytes = peak_tubes * static_cast<double>(basis().length * size_of(basis().tubes));
  const int threads = require_support(Work::tubal, setting_.resources);
  if (setting_.resources.device == Device::cuda) {
    // Chunks pass through the host's memory, which serves only tensors that are already there.
    backend_ = make_cuda_tubal_backend(setting_.scheme, cuda_place(setting_.resources, threads),
                                       setting_.home == Device::cpu ? bytes : 0);
  } else {
    require_memory(bytes, "this operation");
    backend_ = make_cpu_tubal_backend(threads);
  }
}

TubalCall<Tensor>::TubalCall(const View& a, const tubal::Options& options, double peak_tubes,
                             Spectra spectra)
    : TubalCallBase(make_setting(a, options, spectra == Spectra::whole), peak_tubes) {}

void TubalCall<Tensor>::check_pair(const View& a, const View& b) {
  if (a.scalar != b.scalar) refuse("the two tensors have different scalar types");
}

Slices TubalCall<Tensor>::in(const View& a) const {
  check_view(a, setting_.resources.device);
  return backend_->to_slices(a, basis());
}

TubalCall<tubal::Spectrum>::TubalCall(const View& a, const tubal::Options& options)
    : TubalCallBase(make_setting(a, options, false), 0) {}

void TubalCall<tubal::Spectrum>::check_pair(const tubal::Spectrum& a, const tubal::Spectrum& b) {
  const TubalSetting& left = Transformed::of(a).setting;
  const TubalSetting& right = Transformed::of(b).setting;
  if (a.scalar() != b.scalar()) refuse("the two spectra have different scalar types");
  if (!same_transform(*left.basis, *right.basis))
    refuse("the two spectra have different transforms");
  if (left.resources.device != right.resources.device ||
      left.resources.card.value_or(0) != right.resources.card.value_or(0)) {
    refuse("the two spectra are on different devices");
  }
}

std::string describe(const Extents& shape) {
  return concat(shape[0], " x ", shape[1], " x ", shape[2]);
}

}  // namespace modeweave::detail
