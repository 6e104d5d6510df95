// One public tubal call: its basis, and the back end that it runs on.
#pragma once

#include "engine/tubal_backend.hpp"
#include "modeweave/tubal.hpp"

namespace modeweave::detail {

// What a Spectrum's results inherit from it.
struct TubalSetting {
  std::shared_ptr<const Basis> basis;
  Resources resources;
  tubal::Scheme scheme;
  Device home;  // Where tensors are delivered.
};

struct Transformed {
  TubalSetting setting;
  Slices slices;

  static const Transformed& of(const tubal::Spectrum& a) { return *a.state_; }
  static tubal::Spectrum wrap(Transformed state) {
    return tubal::Spectrum(std::make_shared<const Transformed>(std::move(state)));
  }
};

// Operations are written once, over this: in() takes a View or a Spectrum, and out() gives a
// Tensor or a Spectrum to match.
template <class Result>
class TubalCall;

class TubalCallBase {
 public:
  [[nodiscard]] TubalBackend& backend() const { return *backend_; }
  [[nodiscard]] const Basis& basis() const { return *setting_.basis; }

 protected:
  // `peak_tubes` estimates the most tubes held at once. Zero never goes in chunks.
  TubalCallBase(TubalSetting setting, double peak_tubes);

  TubalSetting setting_;
  std::unique_ptr<TubalBackend> backend_;
};

template <>
class TubalCall<Tensor> : public TubalCallBase {
 public:
  enum class Spectra { halved, whole };

  TubalCall(const View& a, const tubal::Options& options, double peak_tubes,
            Spectra spectra = Spectra::halved);

  // Refuses a second operand that does not go with the first.
  static void check_pair(const View& a, const View& b);
  [[nodiscard]] Slices in(const View& a) const;
  [[nodiscard]] Tensor deliver(Tensor a) const {
    return backend_->deliver(std::move(a), setting_.home);
  }

  // All are transformed back before any is waited for, so that a download can overlap the rest.
  template <std::size_t N>
  [[nodiscard]] std::array<Tensor, N> out(std::array<Slices, N> parts) const {
    std::array<Tensor, N> tensors;
    for (std::size_t i = 0; i < N; ++i) {
      tensors[i] = backend_->to_tubes(std::exchange(parts[i], {}), basis());
    }
    for (Tensor& tensor : tensors) tensor = deliver(std::move(tensor));
    return tensors;
  }
};

template <>
class TubalCall<tubal::Spectrum> : public TubalCallBase {
 public:
  explicit TubalCall(const tubal::Spectrum& a) : TubalCallBase(Transformed::of(a).setting, 0) {}
  TubalCall(const View& a, const tubal::Options& options);

  static void check_pair(const tubal::Spectrum& a, const tubal::Spectrum& b);
  static const Slices& in(const tubal::Spectrum& a) { return Transformed::of(a).slices; }

  template <std::size_t N>
  [[nodiscard]] std::array<tubal::Spectrum, N> out(std::array<Slices, N> parts) const {
    backend_->finish();
    return std::apply(
        [&](auto&... part) { return std::array{Transformed::wrap({setting_, part})...}; }, parts);
  }
};

// Such as "3 x 4 x 5".
std::string describe(const Extents& shape);

}  // namespace modeweave::detail
