// Named arrays, which serve as a snapshot, as a change of precision and as a checkpoint.
#pragma once

#include <map>
#include <string>
#include <variant>

#include "core/converted.hpp"
#include "engine/engine.hpp"
#include "io/files.hpp"
#include "objective/column_prior.hpp"

namespace modeweave::detail {

using Array = std::variant<Matrix<double>, Matrix<float>>;
using State = std::map<std::string, Array>;

// One list of calls either saves or loads. Loading converts the precision, leaves alone what the
// state lacks, and refuses an array whose size differs from that of a destination that has one.
class Archive {
 public:
  // A snapshot leaves out the cache.
  static Archive saving(State& state, bool with_cache) { return {&state, nullptr, with_cache}; }
  static Archive loading(const State& state) { return {nullptr, &state, true}; }
  // For a solver that takes another's place. Neither the old one nor the state is used again, so
  // their arrays need not be copied.
  [[nodiscard]] Archive spending(State& state) const {
    Archive archive = *this;
    archive.spent_ = &state;
    return archive;
  }
  [[nodiscard]] bool spends() const { return spent_ != nullptr; }

  [[nodiscard]] bool loads() const { return saved_ == nullptr; }
  [[nodiscard]] bool has(const std::string& name) const;
  // The names that begin with this one.
  [[nodiscard]] Archive in(const std::string& folder) const;
  // For what a solver could do without, and keeps only so that a resumed fit has the same bits.
  [[nodiscard]] Archive cache() const;
  [[nodiscard]] Archive with_cache() const;

  template <class T>
  void operator()(const std::string& name, Matrix<T>& matrix) const;
  void operator()(const std::string& name, std::vector<double>& numbers) const;
  void operator()(const std::string& name, std::vector<ColumnPrior>& priors) const;
  void operator()(const std::string& name, State& inner) const;
  template <class Number>
    requires std::is_arithmetic_v<Number>
  void operator()(const std::string& name, Number& number) const {
    number =
        static_cast<Number>(scalar(name, static_cast<double>(number), std::is_integral_v<Number>));
  }
  // Saving takes the matrix away. Loading gives zeros if the state lacks it.
  void hand_over(const std::string& name, Matrix<double>& matrix, std::size_t rows,
                 std::size_t cols) const;
  template <class Item>
  void each(const std::string& name, std::vector<Item>& items) const {
    for (std::size_t i = 0; i < items.size(); ++i) (*this)(concat(name, ' ', i), items[i]);
  }

  template <class T>
  void factor(const std::string& name, Engine<T>& engine, std::size_t mode, std::size_t rank,
              Moment moment) const {
    const std::string own = concat(name, ' ', mode);
    if (loads() && !has(own)) return;
    Matrix<T> factor =
        loads() ? Matrix<T>(engine.shape()[mode], rank) : engine.take_factor(mode, moment, nullptr);
    (*this)(own, factor);
    engine.set_factor(mode, factor.view(), moment);
  }

 private:
  Archive(State* saved, const State* loaded, bool with_cache)
      : saved_(saved), loaded_(loaded), with_cache_(with_cache) {}
  [[nodiscard]] double scalar(const std::string& name, double number, bool is_count) const;

  State* saved_;  // Neither is set for a cache that is left out.
  const State* loaded_;
  State* spent_ = nullptr;
  bool with_cache_;
  std::string prefix_;
};

// docs/formats.md describes these bytes.
void write_state(const State& state, const ByteSink& sink);
State read_state(ByteCursor& cursor);

template <class T>
Matrix<T> next_matrix(ByteCursor& cursor, std::uint64_t rows, std::uint64_t cols) {
  const SharedBytes bytes = cursor.take(rows * cols, sizeof(T));
  Matrix<T> matrix(rows, cols);
  std::copy_n(bytes.data.get(), bytes.size, reinterpret_cast<std::byte*>(matrix.data()));
  return matrix;
}

}  // namespace modeweave::detail
