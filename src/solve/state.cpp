#include "solve/state.hpp"

namespace modeweave::detail {
namespace {

struct ArrayHeader {
  std::uint32_t name_bytes, float_bits, rows, cols;
};

}  // namespace

bool Archive::has(const std::string& name) const {
  return loaded_ != nullptr && loaded_->contains(prefix_ + name);
}

Archive Archive::in(const std::string& folder) const {
  Archive inner = *this;
  inner.prefix_ += folder + '/';
  return inner;
}

Archive Archive::with_cache() const {
  Archive whole = *this;
  whole.with_cache_ = true;
  whole.spent_ = nullptr;
  return whole;
}

Archive Archive::cache() const {
  return with_cache_ ? in("cache") : Archive(nullptr, nullptr, false);
}

template <class T>
void Archive::operator()(const std::string& name, Matrix<T>& matrix) const {
  if (!loads()) saved_->insert_or_assign(prefix_ + name, matrix);
  if (!has(name)) return;
  Matrix<T> found = std::visit([](const auto& stored) { return converted<T>(stored.view()); },
                               loaded_->at(prefix_ + name));
  if (matrix.rows() != 0 && (found.rows() != matrix.rows() || found.cols() != matrix.cols()))
    refuse("the file is corrupt: its '", name, "' has another size than its fit");
  matrix = std::move(found);
}

template void Archive::operator()(const std::string&, Matrix<float>&) const;
template void Archive::operator()(const std::string&, Matrix<double>&) const;

void Archive::hand_over(const std::string& name, Matrix<double>& matrix, std::size_t rows,
                        std::size_t cols) const {
  if (!loads()) {
    saved_->insert_or_assign(prefix_ + name, std::move(matrix));
  } else if (spent_ != nullptr && has(name)) {
    matrix = std::visit([](auto& stored) { return converted<double>(std::move(stored)); },
                        spent_->at(prefix_ + name));
  } else {
    (*this)(name, matrix = Matrix<double>(rows, cols, 0));
  }
}

void Archive::operator()(const std::string& name, std::vector<double>& numbers) const {
  Matrix<double> column = converted<double>(MatrixView<double>{numbers.data(), numbers.size(), 1});
  (*this)(name, column);
  numbers.assign(column.data(), column.data() + column.rows() * column.cols());
}

void Archive::operator()(const std::string& name, std::vector<ColumnPrior>& priors) const {
  std::vector<double> moments;
  for (const ColumnPrior& prior : priors)
    moments.insert(moments.end(), {prior.mean, prior.variance});
  (*this)(name, moments);
  for (std::size_t i = 0; i < priors.size(); ++i) priors[i] = {moments[2 * i], moments[2 * i + 1]};
}

void Archive::operator()(const std::string& name, State& inner) const {
  const std::string folder = in(name).prefix_;
  if (!loads()) {
    for (const auto& [key, array] : inner) saved_->insert_or_assign(folder + key, array);
  } else if (loaded_ != nullptr) {
    inner.clear();
    for (const auto& [key, array] : *loaded_) {
      if (key.starts_with(folder)) inner.emplace(key.substr(folder.size()), array);
    }
  }
}

double Archive::scalar(const std::string& name, double number, bool is_count) const {
  Matrix<double> one(1, 1, number);
  (*this)(name, one);
  if (is_count && !(one(0, 0) >= 0 && one(0, 0) < 0x1p63))
    refuse("the file is corrupt: its '", name, "' is no count");
  return one(0, 0);
}

void write_state(const State& state, const ByteSink& sink) {
  for (const auto& entry : state) {
    const auto write = [&]<class T>(const Matrix<T>& matrix) {
      std::string name = entry.first;
      name.resize(ceil_div(name.size(), std::size_t{8}) * 8);
      const ArrayHeader header{static_cast<std::uint32_t>(name.size()), 8 * sizeof(T),
                               static_cast<std::uint32_t>(matrix.rows()),
                               static_cast<std::uint32_t>(matrix.cols())};
      sink(bytes_of(&header));
      sink(name);
      sink(bytes_of(matrix.data(), matrix.rows() * matrix.cols()));
    };
    std::visit(write, entry.second);
  }
}

State read_state(ByteCursor& cursor) {
  State state;
  while (cursor.remaining() != 0) {
    const auto [name_bytes, float_bits, rows, cols] = cursor.next<ArrayHeader>();
    const std::vector<char> name = cursor.next<char>(name_bytes);
    state[{name.begin(), std::ranges::find(name, '\0')}] =
        float_bits == 32 ? Array(next_matrix<float>(cursor, rows, cols))
                         : Array(next_matrix<double>(cursor, rows, cols));
  }
  return state;
}

}  // namespace modeweave::detail
