#pragma once

#include "engine/tubal_basis.hpp"
#include "modeweave/tubal.hpp"

namespace modeweave::detail {

// Refuses a matrix of the wrong size, or a singular one. Real tubes become complex under a matrix
// that would not keep their products real.
Basis make_basis(const tubal::Transform& transform, std::size_t length, Scalar tubes);

// One that keeps every slice, in order: real tubes become complex unless the transform is real.
Basis make_whole_basis(const tubal::Transform& transform, std::size_t length, Scalar tubes);

// The identity, with the types of a basis that keeps every slice.
Basis identity_like(const Basis& whole);

bool same_transform(const Basis& a, const Basis& b);

// Refuses a transform without M^H M = l I, saying that `purpose` needs one.
void require_gain(const Basis& basis, const char* purpose);

inline constexpr std::size_t kLongestPlane = 4096;

// The transform along both axes of a tube that is a matrix with `channels` columns.
Matrix<std::complex<double>> plane_transform(tubal::NamedTransform name, std::size_t length,
                                             std::size_t channels);

}  // namespace modeweave::detail
