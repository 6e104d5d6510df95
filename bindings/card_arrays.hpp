// CuPy's and PyTorch's arrays, in and out through DLPack.
#pragma once

#include "arrays.hpp"
#include "core/errors.hpp"

namespace modeweave::python {

// Managed memory can be read from any card.
template <class Array>
void check_card_of(const Array& a, const Resources& resources) {
  const int card = resources.card.value_or(0);
  if (a.device_type() == nb::device::cuda_managed::value) return;
  if (a.device_type() != nb::device::cuda::value)
    detail::refuse("the array must be on the CPU or an NVIDIA GPU");
  if (resources.device == Device::cuda && a.device_id() != card)
    detail::refuse("an array is on cuda:", a.device_id(), ", but the work is on cuda:", card);
}

// An object with __dlpack__.
inline nb::object card_array(std::shared_ptr<void> cells, std::span<const std::size_t> shape,
                             nb::dlpack::dtype dtype, int card) {
  auto* const held = new std::shared_ptr<void>(std::move(cells));
  const nb::capsule keeper(
      held, [](void* kept) noexcept { delete static_cast<std::shared_ptr<void>*>(kept); });
  return nb::ndarray<nb::array_api>(held->get(), shape.size(), shape.data(), keeper, nullptr, dtype,
                                    nb::device::cuda::value, card)
      .cast();
}

}  // namespace modeweave::python
