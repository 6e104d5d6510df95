#include "engine/team.hpp"

#include <algorithm>
#include <climits>

#include "core/errors.hpp"

namespace modeweave::detail {
namespace {

constexpr std::size_t kWord = 4;

// An exception, as it travels.
struct Failure {
  enum Kind : int { none, input, memory, file, other };

  Kind kind = none;
  int code = 0;
  char text[1016] = {};

  Failure() = default;
  explicit Failure(const std::exception_ptr& thrown) {
    const auto keep = [this](Kind which, std::string_view message) {
      kind = which;
      message.copy(text, sizeof text - 1);
    };
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const std::invalid_argument& error) {
      keep(input, error.what());
    } catch (const std::bad_alloc& error) {
      keep(memory, error.what());
    } catch (const std::filesystem::filesystem_error& error) {
      keep(file, error.path1().native());
      code = error.code().value();
    } catch (const std::exception& error) {
      // A Python exception's message is the last line of its text.
      const std::string_view message = error.what();
      keep(other, message.substr(message.rfind('\n') + 1));
    } catch (...) {
      keep(other, "an unknown error");
    }
  }

  [[noreturn]] void raise() const {
    if (kind == input) throw std::invalid_argument(text);
    if (kind == memory) throw MemoryError(text);
    if (kind == other) throw std::runtime_error(text);
    throw std::filesystem::filesystem_error("another process failed", text,
                                            {code, std::generic_category()});
  }
};

std::size_t extent(const Communicator::Parts& parts) {
  return kWord * static_cast<std::size_t>(parts.offsets.back() + parts.counts.back());
}

}  // namespace

void Team::sum(std::span<double> values) {
  if (link_ == nullptr) return;
  check_others();
  link_->sum(values);
}

Team::Counts Team::exchange_counts(const Counts& out_counts) {
  Counts in_counts(size());
  const Counts ones(size(), 1);
  exchange(out_counts.data(), ones, in_counts.data(), ones);
  return in_counts;
}

Team::Parts Team::parts_of(const Counts& counts, std::size_t item_bytes) {
  Parts parts;
  std::size_t offset = 0;
  for (const std::size_t count : counts) {
    const std::size_t words = count * item_bytes / kWord;
    if (offset + words > INT_MAX) refuse("one exchange between processes is past MPI's 8 GB");
    parts.counts.push_back(static_cast<int>(words));
    parts.offsets.push_back(static_cast<int>(std::exchange(offset, offset + words)));
  }
  return parts;
}

Team::Parts Team::same_for_all(std::size_t bytes) const {
  return {std::vector(size(), parts_of({1}, bytes).counts[0]), std::vector(size(), 0)};
}

void Team::transfer(const void* out, const Parts& out_parts, void* in, const Parts& in_parts) {
  const std::span source(static_cast<const std::byte*>(out), extent(out_parts));
  const std::span target(static_cast<std::byte*>(in), extent(in_parts));
  if (link_ == nullptr) {
    std::ranges::copy(source, target.begin());
    return;
  }
  check_others();
  link_->exchange(source, out_parts, target, in_parts);
}

void Team::check_others() {
  if (link_ == nullptr) return;
  double failures = 0;
  link_->sum({&failures, 1});
  if (failures != 0) throw_first_failure(nullptr);
}

void Team::report_failure() {
  double failures = 1;
  link_->sum({&failures, 1});
  throw_first_failure(std::current_exception());
}

void Team::throw_first_failure(const std::exception_ptr& mine) {
  failed_ = true;
  const Failure own(mine);
  std::vector<Failure> all(size());
  link_->exchange(std::as_bytes(std::span(&own, 1)), same_for_all(sizeof own),
                  std::as_writable_bytes(std::span(all)), parts_of(Counts(size(), 1), sizeof own));
  const auto first =
      std::ranges::find_if(all, [](const Failure& f) { return f.kind != Failure::none; });
  if (first == all.begin() + static_cast<std::ptrdiff_t>(rank())) std::rethrow_exception(mine);
  first->raise();
}

}  // namespace modeweave::detail
