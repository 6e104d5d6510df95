#include "backends/cuda/factor_products.hpp"

#include "core/memory.hpp"

namespace modeweave::detail::cuda {

template <class T>
DeviceArray FactorProducts<T>::upload(std::size_t mode, MatrixView<T> matrix,
                                      std::size_t rows) const {
  const Level& level = this->level(mode);
  require_memory(bytes_of(kScalar, {level.rows(), stride_, 1}), "a factor");
  Buffer<T> padded(std::max<std::size_t>(rows, level.rows()) * stride_);
  pad_rows(matrix, level, padded.data(), session_.threads());
  std::ranges::fill(std::span(padded).subspan(level.rows() * stride_), T{0});
  return session_.upload(padded.data(), padded.size() * sizeof(T));
}

template <class T>
Matrix<T> FactorProducts<T>::download(std::size_t mode, const DeviceArray& rows,
                                      const T* absent) const {
  const Level& level = this->level(mode);
  require_memory(bytes_of(kScalar, {std::size_t{level.rows()} + level.dimension, stride_, 1}),
                 "a factor");
  Buffer<T> padded(level.rows() * stride_);
  session_.download(padded.data(), rows.get(), padded.size() * sizeof(T));
  return unpad_rows(padded.data(), rank_, level, session_.threads(), absent);
}

template <class T>
DeviceFactors FactorProducts<T>::factors() const {
  DeviceFactors all{{}, static_cast<unsigned>(rank_), static_cast<unsigned>(stride_)};
  for (std::size_t l = 0; l < factors_.size(); ++l) all.levels[l] = factors_[l].get();
  return all;
}

template class FactorProducts<float>;
template class FactorProducts<double>;

}  // namespace modeweave::detail::cuda
