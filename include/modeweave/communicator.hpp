// Not part of the public API: what mpi.hpp and the Python package give the core, which links no
// MPI.
#pragma once

#include <filesystem>
#include <span>
#include <variant>
#include <vector>

#include "modeweave/cp.hpp"
#include "modeweave/io.hpp"
#include "modeweave/tucker.hpp"

namespace modeweave::detail {

class Communicator {
 public:
  // One part of a buffer for each process, counted in 32-bit words.
  struct Parts {
    std::vector<int> counts;
    std::vector<int> offsets;
  };

  virtual ~Communicator() = default;
  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;
  // MPI_Allreduce, in place.
  virtual void sum(std::span<double> values) = 0;
  // MPI_Alltoallv.
  virtual void exchange(std::span<const std::byte> out, const Parts& out_parts,
                        std::span<std::byte> in, const Parts& in_parts) = 0;
};

using TensorOrPath = std::variant<SparseTensor, std::filesystem::path>;

template <class T>
CpModel<T> distributed_cp(Communicator& processes, const TensorOrPath& x, std::size_t rank,
                          const CpOptions& options, const Resources& resources);

TuckerModel distributed_tucker(Communicator& processes, const TensorOrPath& x,
                               const std::vector<std::size_t>& ranks, const TuckerOptions& options,
                               const Resources& resources);

}  // namespace modeweave::detail
