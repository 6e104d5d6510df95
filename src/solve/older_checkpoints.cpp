// Versions 1 and 2 held each method's own structs, one after another. Those here are frozen copies.
// The model and all that was learnt with it are carried over, and the search begins again from it.
#include "solve/checkpoint.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {
namespace {

struct PoissonSearch {
  double best, previous;
  std::uint64_t failures, ended_at;
};

struct CompletionSearch {
  double best_error, attempt_error;
  std::uint64_t improved_at;
  double error_before;
  std::uint64_t last_iteration, reason;
};

struct Stage {
  std::uint64_t start, is_float32, float32_iterations;
};

struct SavedMomentum {
  double step, most, last;
  std::uint64_t pauses;
};

// Reads an older file's parts into today's names.
class OlderFile {
 public:
  enum class StoredMethod { als, hals, poisson, newton, completion, hooi, blocks };

  OlderFile(ByteCursor& file, std::uint32_t version) : file_(file) {
    const std::vector<double> dimensions = list("fit/shape");
    // CP's second setting is one number, and Tucker's has a rank for each mode.
    const std::vector<double> second = list("fit/tensor");
    const std::vector<double> third = list("fit/rank");
    for (const double size : dimensions) shape.push_back(count(size));
    if (second.size() == 1) {
      read_cp_settings(version, third);
    } else {
      state.erase("fit/tensor");
      state.erase("fit/rank");
      put("fit/kind of model", second);
      put("fit/tensor's cells", third);
      for (const char* name : {"fit/dtype", "fit/seed"}) list(name);
      for (std::size_t mode = 0; mode < shape.size(); ++mode)
        ranks.push_back(count(std::abs(at(second, mode))));
      method = second.size() == shape.size() ? StoredMethod::hooi : StoredMethod::blocks;
    }
    iterations = list("run/history").size();
  }

  void put(const std::string& name, std::vector<double> numbers) {
    Archive::saving(state, true)(name, numbers);
  }
  std::vector<double> list(const std::string& name) {
    std::vector<double> numbers = file_.next<double>(file_.next<std::uint64_t>());
    put(name, numbers);
    return numbers;
  }
  void take(const std::string& name, std::size_t size) { put(name, file_.next<double>(size)); }
  void skip(std::size_t words) { file_.take(words, 8); }
  Array factor(std::size_t mode, std::uint64_t bytes) {
    return bytes == 4 ? Array(next_matrix<float>(file_, shape.at(mode), ranks[0]))
                      : Array(next_matrix<double>(file_, shape.at(mode), ranks[0]));
  }
  void factors_with_sizes(bool are_kept = true) {
    for (std::size_t mode = 0, all = file_.next<std::uint64_t>(); mode < all; ++mode) {
      const auto [rows, cols] = file_.next<std::array<std::uint32_t, 2>>();
      Matrix<double> factor = next_matrix<double>(file_, rows, cols);
      if (are_kept) state[concat("model/factor ", mode)] = std::move(factor);
    }
  }
  // One that had ended is polished again. Its held-out cells are held out no longer.
  void set_search(std::uint64_t ended_at, std::uint64_t reason = 0) {
    put("run/is searching", numbers(ended_at == 0));
    put("run/search length", numbers(std::min<std::uint64_t>(ended_at, iterations - 1)));
    put("run/search ending", numbers(reason));
  }

  State state;
  StoredMethod method = StoredMethod::als;
  std::vector<std::size_t> shape, ranks, free_modes;
  std::uint64_t float_bytes = 8;
  std::size_t iterations = 0;
  bool has_constraints = false;

 private:
  static std::size_t count(double number) {
    if (!(number >= 0 && number < 0x1p32)) refuse("the file is corrupt: it has an impossible size");
    return static_cast<std::size_t>(number);
  }
  static double at(const std::vector<double>& list, std::size_t place) {
    if (place >= list.size()) refuse("the file is corrupt: a setting is cut short");
    return list[place];
  }

  void read_cp_settings(std::uint32_t version, const std::vector<double>& rank) {
    ranks = {count(at(rank, 0))};
    const std::vector<double> kind = list("fit/kind of model");
    float_bytes = count(at(list("fit/dtype"), 0));
    list("fit/seed");
    const std::vector<double> penalty = list("fit/penalty");
    for (const double mode : list("fit/set or order of modes to update"))
      free_modes.push_back(count(mode));
    list("fit/validation fraction");
    for (const char* name : {"fit/tensor's cells", "fit/frozen factor", "fit/huber_delta"}) {
      if (version == 2) list(name);
    }
    // The losses were gaussian, poisson, huber, bernoulli and gamma.
    const std::size_t loss = count(at(kind, 0));
    const bool has_gaps = at(kind, 2) != 0;
    has_constraints = kind.size() > 3;
    const bool is_plain =
        kind[1] == 0 && at(penalty, 0) <= 0 && at(penalty, 1) == 0 && !has_constraints;
    method = loss == 0 && !has_gaps   ? (is_plain ? StoredMethod::als : StoredMethod::hals)
             : loss == 0 || loss == 2 ? StoredMethod::completion
             : loss == 1 && !has_gaps ? StoredMethod::poisson
                                      : StoredMethod::newton;
    // Bernoulli took Poisson's steps or Newton's, and the file does not say which.
    if (loss == 3 && !has_gaps) method = StoredMethod::als;
    if (version == 1 && method != StoredMethod::als && method != StoredMethod::hals)
      state.erase("fit/dtype");
  }

  ByteCursor& file_;
};

using StoredMethod = OlderFile::StoredMethod;

// Level by level, it has padded rows of the means, the variances, the priors' means and the priors'
// variances. The last row begins with the noise.
void read_completion_1(OlderFile& old, ByteCursor& file, const Bitif& cells) {
  const std::size_t rank = old.ranks[0];
  const std::size_t stride = padded_stride<double>(rank);
  std::vector<double> priors(2 * cells.order() * rank);
  for (const Level& level : cells.levels) {
    for (const char* name : {"model/factor ", "model/variance "}) {
      const std::vector<double> rows = file.next<double>(level.rows() * stride);
      old.state[concat(name, level.mode)] = unpad_rows(rows.data(), rank, level, 1);
    }
    const std::vector<double> moments = file.next<double>(2 * stride);
    for (std::size_t i = 0; i < 2 * rank; ++i)
      priors[2 * level.mode * rank + i] = moments[i % 2 * stride + i / 2];
  }
  old.put("model/priors", priors);
  old.put("model/noise", {file.next<double>(stride)[0]});
}

void read_completion_2(OlderFile& old, ByteCursor& file) {
  old.take("model/priors", 2 * old.shape.size() * old.ranks[0]);
  old.take("model/sizes", old.shape.size() * old.ranks[0]);
  old.take("model/noise", 1);
  old.take("model/error", 1);
  for (const std::size_t mode : old.free_modes)
    old.state[concat("model/variance ", mode)] = old.factor(mode, file.next<std::uint64_t>());
}

}  // namespace

State from_version_1(ByteCursor& file, double scale, const Bitif* cells, const Team& team) {
  OlderFile old(file, 1);
  const std::size_t rank = old.ranks.at(0);
  std::vector<double> weights = old.method == StoredMethod::als
                                    ? file.next<double>(rank)
                                    : std::vector(std::min(rank, kMaxRank), 1.0);
  PoissonSearch search{-HUGE_VAL, 0, 0, 0};
  if (old.method == StoredMethod::poisson) {
    old.skip(4);
    old.set_search((search = file.next<PoissonSearch>()).ended_at);
  }
  if (old.method == StoredMethod::completion) {
    if (team.size() > 1) refuse("it is of an older release, and must be resumed in one process");
    // Another fit's file is refused by its settings, which are compared next.
    if (cells == nullptr || !std::ranges::equal(cells->shape, old.shape)) return old.state;
    const auto ended = file.next<CompletionSearch>();
    old.set_search(ended.last_iteration, ended.reason);
    read_completion_1(old, file, *cells);
    if (ended.last_iteration == 0 && file.remaining() != 0) read_completion_1(old, file, *cells);
  }
  for (std::size_t mode = 0; old.method != StoredMethod::completion && mode < old.shape.size();
       ++mode) {
    Array& factor = old.state[concat("model/factor ", mode)] = old.factor(mode, old.float_bytes);
    if (old.method == StoredMethod::als) {
      for (std::size_t r = 0; const double norm : file.next<double>(rank))
        weights[r++] /= norm > 0 ? norm : HUGE_VAL;
    }
    old.skip(old.method == StoredMethod::poisson ? rank : rank * rank);
    if (search.ended_at != 0 || !std::isfinite(search.best)) continue;
    Array best = old.factor(mode, 8);
    if (search.previous < search.best) factor = std::move(best);
  }
  for (double& weight : weights) weight /= scale;
  old.put("model/weights", weights);
  old.put("has winner", {1});
  return old.state;
}

State from_version_2(ByteCursor& file) {
  constexpr std::uint64_t kLayout = 3;
  OlderFile old(file, 2);
  old.list(old.method == StoredMethod::blocks ? "model/core" : "model/weights");
  old.factors_with_sizes();
  if (file.next<std::uint64_t>() != kLayout) return old.state;
  // The best of any earlier starts is found again, by making them again.
  const std::uint64_t start = file.next<Stage>().start;
  old.put("run/start", numbers(start));
  old.put("next start", numbers(start == 0));
  if (old.method == StoredMethod::hooi) {
    old.skip(1);
    old.take("model/core",
             std::reduce(old.ranks.begin(), old.ranks.end(), std::size_t{1}, std::multiplies{}));
  }
  if (old.method == StoredMethod::als || old.method == StoredMethod::hooi) return old.state;
  const bool has_previous = old.method != StoredMethod::blocks && file.next<std::uint64_t>() != 0;
  file.next<SavedMomentum>();
  if (has_previous) {
    old.skip(1);
    for (const std::size_t mode : old.free_modes) old.factor(mode, file.next<std::uint64_t>());
  }
  if (old.method == StoredMethod::blocks) {
    old.take("model/squared error", 1);
    for (std::size_t mode = 0; mode < old.ranks.size(); ++mode)
      old.take(concat("model/priors ", mode), 2 * old.ranks[mode]);
  } else if (old.method == StoredMethod::hals && old.has_constraints) {
    old.skip(1);
    old.take("model/fit", 1);
  } else if (old.method == StoredMethod::newton) {
    old.take("model/deviance", 1);
    old.take("model/damping", 1);
    old.take("model/priors", 2 * old.shape.size() * old.ranks[0]);
  } else if (old.method == StoredMethod::poisson) {
    old.skip(6);
    const auto search = file.next<PoissonSearch>();
    old.set_search(search.ended_at);
    old.skip(old.shape.size() * old.ranks[0]);
    old.factors_with_sizes(search.previous < search.best);
  } else if (old.method == StoredMethod::completion) {
    old.skip(4);
    const auto search = file.next<CompletionSearch>();
    old.set_search(search.last_iteration, search.reason);
    read_completion_2(old, file);
    if (search.last_iteration != 0 || !std::isfinite(search.best_error)) return old.state;
    for (std::size_t mode = 0; mode < old.shape.size(); ++mode)
      old.state[concat("model/factor ", mode)] = old.factor(mode, file.next<std::uint64_t>());
    read_completion_2(old, file);
  }
  return old.state;
}

}  // namespace modeweave::detail
