#pragma once

#include <optional>
#include <set>

#include "networks/weights.hpp"
#include "networks/winograd.hpp"

namespace tessera {

/// Where a network runs, and in what precision.
struct Backend {
  at::Device device = at::kCPU;
  at::ScalarType type = at::kFloat;

  /// `precision` is "auto", "float32", "bfloat16" or "float16".
  static Backend choose(at::Device device, const std::string& precision);
  std::string precision() const;

  /// A batch of images as the layers want it: channels last, in this precision.
  Tensor activations(const Tensor& batch) const {
    return batch.to(type, false, false, at::MemoryFormat::ChannelsLast);
  }
};

/// Hands out a file's weights, so that a missing, misshapen or unused one is an error.
class Parameters {
 public:
  Parameters(const Weights& weights, Backend backend) : weights_(weights), backend_(backend) {}

  const Backend& backend() const { return backend_; }
  bool has(const std::string& name) const { return weights_.tensors.contains(name); }
  bool is_pointwise(const std::string& name) const;
  /// Empty if the file does not say.
  std::string metadata(const std::string& key) const;
  /// In `shape`, -1 stands for any length.
  Tensor take(const std::string& name, const std::vector<Index>& shape);
  void check_all_taken() const;

 private:
  const Weights& weights_;
  Backend backend_;
  std::set<std::string> taken_;
};

/// A convolution that keeps the size, or divides it by the stride. This is the one place that knows
/// each device's fastest kernels.
class Conv {
 public:
  /// Takes `name`.weight, and `name`.bias if there is one.
  Conv(Parameters& parameters, const std::string& name, Index kernel, Index stride = 1,
       std::optional<Index> padding = std::nullopt);

  Index inputs() const { return inputs_; }
  Index outputs() const { return outputs_; }
  Index reach() const { return padding_[0]; }

  Tensor operator()(const Tensor& x, Activation then = Activation::none) const;
  /// sum + conv(x). May reuse the memory of `sum`.
  Tensor added_to(const Tensor& sum, const Tensor& x) const;

 private:
  friend class ResidualBlocks;

  void check(const Tensor& x) const;

  std::string name_;
  Tensor weight_;
  std::optional<Tensor> bias_;
  Index inputs_;
  Index outputs_;
  std::vector<Index> stride_;
  std::vector<Index> padding_;
  std::optional<Winograd> winograd_;
  bool trains_by_winograd_ = false;
};

/// A series of x + conv(activation(conv(x))), whose first kernels are 3 x 3. So are the second,
/// or they are 1 x 1.
class ResidualBlocks {
 public:
  /// Takes .0 and .2 of each name made of `before`, a number that counts from `first`, and `after`.
  ResidualBlocks(Parameters& parameters, Activation activation, const std::string& before,
                 const std::string& after = "", Index first = 0);

  Index count() const { return std::ssize(blocks_); }
  Index reach() const;
  /// May reuse the memory of x.
  Tensor operator()(Tensor x) const;

 private:
  using Fused = std::function<Tensor(const Tensor&)>;
  struct Block {
    Conv opening;
    Conv closing;
    Fused both;
  };

  /// Empty if this device has no such kernel.
  Fused in_one_pass(const Conv& opening, const Tensor& mixing) const;

  Activation activation_;
  std::vector<Block> blocks_;
};

}  // namespace tessera
