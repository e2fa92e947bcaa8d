#pragma once

#include <memory>

#include "grid/box.hpp"

namespace tessera {

/// A linear map between images, applied to one window at a time.
///
/// A window is taken as periodic. Outputs whose footprint wraps round are meaningless, and callers
/// give them no weight; `adjoint` is the exact adjoint of `apply` all the same. Thread-safe.
class Operator {
 public:
  virtual ~Operator() = default;

  /// How far an output's footprint extends beyond its own pixels.
  virtual Size reach() const { return {}; }
  /// An output pixel covers stride x stride input pixels.
  virtual Index stride() const { return 1; }
  /// Whether it acts alike everywhere, and on each channel by itself.
  virtual bool is_stationary() const { return true; }
  /// A pixel round which it acts as it does nearly everywhere.
  virtual Box typical_pixel() const { return Box::of({1, 1}); }

  virtual Tensor apply(const Tensor& x, const Box& window) const = 0;
  virtual Tensor adjoint(const Tensor& y, const Box& window) const = 0;
  /// adjoint(weight * (target - apply(x))), which an operator may find in fewer passes.
  virtual Tensor pull(const Tensor& x, const Tensor& target, const Tensor& weight,
                      const Box& window) const;

  /// Whether no two outputs share an input.
  bool is_disjoint() const { return reach() == Size{} && is_stationary(); }
};

using OperatorPointer = std::shared_ptr<const Operator>;

/// weight * (target - value).
Tensor weighted_difference(const Tensor& target, const Tensor& value, const Tensor& weight);

/// Means of factor x factor blocks. With factor 1, the identity.
OperatorPointer make_binning(Index factor);
/// `first`, which keeps the size, and then `second`.
OperatorPointer compose(OperatorPointer first, OperatorPointer second);
/// Forward differences: all channels down, then all across. None crosses the edge of `domain`.
OperatorPointer make_gradient(const Box& domain);

/// True convolution. `psf` has odd sides, and one channel or one for each of the image's.
OperatorPointer make_blur(const Tensor& psf);
/// A blur that varies over `frame`. `psfs` is grid rows x grid columns x channels x rows x columns;
/// each holds at the centre of its cell, and between centres they mix linearly.
OperatorPointer make_varying_blur(const Tensor& psfs, const Box& frame);

}  // namespace tessera
