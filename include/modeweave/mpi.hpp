// CP and Tucker over MPI. Link modeweave::mpi.
#pragma once

#include <mpi.h>

#include "modeweave/communicator.hpp"

namespace modeweave {
namespace detail {

class MpiCommunicator final : public Communicator {
 public:
  explicit MpiCommunicator(MPI_Comm comm) : comm_(comm) {
    check(MPI_Comm_rank(comm, &rank_));
    check(MPI_Comm_size(comm, &size_));
  }
  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }
  void sum(std::span<double> values) override {
    check(MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_DOUBLE,
                        MPI_SUM, comm_));
  }
  void exchange(std::span<const std::byte> out, const Parts& out_parts, std::span<std::byte> in,
                const Parts& in_parts) override {
    check(MPI_Alltoallv(out.data(), out_parts.counts.data(), out_parts.offsets.data(), MPI_INT,
                        in.data(), in_parts.counts.data(), in_parts.offsets.data(), MPI_INT,
                        comm_));
  }

 private:
  static void check(int status) {
    if (status != MPI_SUCCESS)
      throw std::runtime_error("MPI failed with code " + std::to_string(status));
  }

  MPI_Comm comm_;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace detail

namespace mpi {

/// modeweave::cp, shared among the processes of `comm`. All call it with the same options, and all
/// get the whole model. If any one fails, all throw its error. `x` is one of these:
/// - the path of a tensor file, of which each process reads a share;
/// - the same SparseTensor on every process;
/// - a SparseTensor of the whole shape that holds this process's own nonzeros.
template <class T = double, class Tensor>
CpModel<T> cp(MPI_Comm comm, const Tensor& x, std::size_t rank, const CpOptions& options = {},
              const Resources& resources = {}) {
  detail::MpiCommunicator processes(comm);
  return detail::distributed_cp<T>(processes, x, rank, options, resources);
}

/// modeweave::tucker, in the same way.
template <class Tensor>
TuckerModel tucker(MPI_Comm comm, const Tensor& x, const std::vector<std::size_t>& ranks,
                   const TuckerOptions& options = {}, const Resources& resources = {}) {
  detail::MpiCommunicator processes(comm);
  return detail::distributed_tucker(processes, x, ranks, options, resources);
}

}  // namespace mpi
}  // namespace modeweave
