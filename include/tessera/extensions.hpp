#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace tessera {

/// A window of an image: channels x rows x columns, contiguous. `top` and `left` place it on the
/// restored image's grid, and are negative in the margin beyond the frame.
template <class Value>
struct BasicView {
  std::span<Value> values;
  std::int64_t channels, rows, cols;
  std::int64_t top, left;

  Value& operator()(std::int64_t channel, std::int64_t row, std::int64_t col) const {
    return values[(channel * rows + row) * cols + col];
  }
};
using View = BasicView<float>;
using ConstView = BasicView<const float>;

/// The base of a program's own parts. They run on the host, on several threads at once.
class Extension {
 public:
  virtual ~Extension() = default;
  /// A checkpoint is resumed only under the same name, so put any parameters in it.
  virtual std::string name() const = 0;
};

/// A linear map that keeps the size. It takes the place of the PSF.
class CustomOperator : public Extension {
 public:
  /// No output depends on an input farther away than this.
  virtual std::int64_t reach() const = 0;
  /// Take pixels beyond the window as 0. The output starts as zeros.
  virtual void apply(ConstView x, View y) const = 0;
  virtual void adjoint(ConstView y, View x) const = 0;
};

/// How one reading scatters round the model, in the input's units.
class CustomLikelihood : public Extension {
 public:
  /// Minus the logarithm of the density, up to a constant.
  virtual double energy(double reading, double model) const = 0;
  /// Its derivative in the model.
  virtual double gradient(double reading, double model) const = 0;
  /// The variance of a reading of this model. It must be positive.
  virtual double variance(double model) const = 0;
};

/// A prior, as the mean of an image given its sum with white noise. Images run from about 0 to 1.
class CustomDenoiser : public Extension {
 public:
  virtual std::int64_t reach() const = 0;
  /// One channel at a time, maybe turned or mirrored, so `top` and `left` are 0.
  virtual void denoise(ConstView noisy, double deviation, View clean) const = 0;
};

/// Each part that is given replaces Tessera's own.
struct Extensions {
  std::shared_ptr<const CustomOperator> optics;
  std::shared_ptr<const CustomLikelihood> likelihood;
  std::shared_ptr<const CustomDenoiser> denoiser;
};

}  // namespace tessera
