#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>
#include <vector>

namespace modeweave {

/// A coordinate or a dimension.
using Index = std::uint32_t;
using Shape = std::vector<Index>;

namespace detail {

void* allocate(std::size_t bytes);
void deallocate(void* memory, std::size_t bytes) noexcept;

// Cache-line aligned, on huge pages when large, and left untouched until first written.
template <class T>
struct Allocator {
  using value_type = T;
  Allocator() = default;
  template <class U>
  explicit Allocator(const Allocator<U>& /*other*/) {}
  T* allocate(std::size_t count) { return static_cast<T*>(detail::allocate(count * sizeof(T))); }
  void deallocate(T* memory, std::size_t count) { detail::deallocate(memory, count * sizeof(T)); }
  template <class U>
  void construct(U* place) {
    ::new (static_cast<void*>(place)) U;
  }
  bool operator==(const Allocator&) const = default;
};

template <class T>
using Buffer = std::vector<T, Allocator<T>>;

}  // namespace detail

/// A read-only matrix in the caller's memory. Strides count elements, and default to row-major.
template <class T>
struct MatrixView {
  const T* data = nullptr;
  std::size_t rows = 0;
  std::size_t cols = 0;
  std::ptrdiff_t row_stride = static_cast<std::ptrdiff_t>(cols);
  std::ptrdiff_t col_stride = 1;

  const T& operator()(std::size_t row, std::size_t col) const {
    return data[static_cast<std::ptrdiff_t>(row) * row_stride +
                static_cast<std::ptrdiff_t>(col) * col_stride];
  }
  [[nodiscard]] MatrixView transposed() const { return {data, cols, rows, col_stride, row_stride}; }
};

/// A row-major matrix that owns its elements.
template <class T>
class Matrix {
 public:
  Matrix() = default;
  /// The elements are not initialised.
  Matrix(std::size_t rows, std::size_t cols) : rows_(rows), cols_(cols), elements_(rows * cols) {}
  Matrix(std::size_t rows, std::size_t cols, T fill)
      : rows_(rows), cols_(cols), elements_(rows * cols, fill) {}

  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] std::size_t cols() const { return cols_; }
  [[nodiscard]] T* data() { return elements_.data(); }
  [[nodiscard]] const T* data() const { return elements_.data(); }
  T& operator()(std::size_t row, std::size_t col) { return elements_[row * cols_ + col]; }
  const T& operator()(std::size_t row, std::size_t col) const {
    return elements_[row * cols_ + col];
  }
  [[nodiscard]] MatrixView<T> view() const { return {data(), rows_, cols_}; }

 private:
  std::size_t rows_ = 0;
  std::size_t cols_ = 0;
  detail::Buffer<T> elements_;
};

/// A read-only dense tensor in the caller's memory, contiguous, with the last mode fastest.
template <class T>
struct DenseView {
  const T* data = nullptr;
  Shape shape;
};

}  // namespace modeweave
