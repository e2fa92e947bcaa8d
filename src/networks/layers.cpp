#include "networks/layers.hpp"

#include <ATen/core/dispatch/Dispatcher.h>

#include "base/error.hpp"

namespace tessera {
namespace {

const std::map<std::string, at::ScalarType>& precisions() {
  static const std::map<std::string, at::ScalarType> table{
      {"float32", at::kFloat}, {"bfloat16", at::kBFloat16}, {"float16", at::kHalf}};
  return table;
}

bool processor_has_bfloat16() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512bf16") != 0;
#else
  return false;
#endif
}

/// LibTorch offers oneDNN's fused kernels only through its dispatcher.
Tensor call_onednn(const char* name, const char* overload, torch::jit::Stack arguments) {
  c10::Dispatcher::singleton().findSchemaOrThrow(name, overload).callBoxed(arguments);
  return arguments.front().toTensor();
}

const char* onednn_name(Activation activation) {
  return std::array{"none", "relu", "swish"}.at(static_cast<std::size_t>(activation));
}

std::vector<Index> no_dilation() { return {1, 1}; }
c10::IValue no_scalars() { return c10::List<std::optional<at::Scalar>>(); }

}  // namespace

Backend Backend::choose(at::Device device, const std::string& precision) {
  const bool has_bfloat16 = device.is_cuda() || processor_has_bfloat16();
  if (precision == "auto") return {device, has_bfloat16 ? at::kBFloat16 : at::kFloat};
  require(precisions().contains(precision),
          "--precision {}: use auto, float32, bfloat16 or float16", precision);
  const at::ScalarType type = precisions().at(precision);
  require(type == at::kFloat || device.is_cuda() || (type == at::kBFloat16 && has_bfloat16),
          "--precision {}: this processor has no such instructions; use float32", precision);
  return {device, type};
}

std::string Backend::precision() const {
  return std::ranges::find(precisions(), type, [](const auto& p) { return p.second; })->first;
}

bool Parameters::is_pointwise(const std::string& name) const {
  return has(name) && weights_.tensors.at(name).dim() == 4 &&
         weights_.tensors.at(name).size(3) == 1;
}

std::string Parameters::metadata(const std::string& key) const {
  return weights_.metadata.contains(key) ? weights_.metadata.at(key) : "";
}

Tensor Parameters::take(const std::string& name, const std::vector<Index>& shape) {
  require(has(name), "the weight {} is missing", name);
  const Tensor& weight = weights_.tensors.at(name);
  const auto fits = [](Index length, Index wanted) { return wanted < 0 || length == wanted; };
  require(std::ranges::equal(weight.sizes(), shape, fits),
          "the weight {} has the shape ({}), not ({})", name, fmt::join(weight.sizes(), ", "),
          fmt::join(shape, ", "));
  taken_.insert(name);
  return weight.to(backend_.device, backend_.type);
}

void Parameters::check_all_taken() const {
  for (const auto& [name, weight] : weights_.tensors) {
    require(taken_.contains(name), "the weight {} has no place in this architecture", name);
    require(!any_true(~weight.isfinite()), "the weight {} is not finite", name);
  }
}

Conv::Conv(Parameters& parameters, const std::string& name, Index kernel, Index stride,
           std::optional<Index> padding)
    : name_(name),
      weight_(parameters.take(name + ".weight", {-1, -1, kernel, kernel})),
      inputs_(weight_.size(1)),
      outputs_(weight_.size(0)),
      stride_(2, stride),
      padding_(2, padding.value_or((kernel - 1) / 2)) {
  if (parameters.has(name + ".bias")) bias_ = parameters.take(name + ".bias", {outputs_});
  weight_ = weight_.contiguous(at::MemoryFormat::ChannelsLast);
  const bool by_winograd = Winograd::suits(weight_) && stride == 1 && padding_[0] == 1;
  if (weight_.requires_grad()) {
    trains_by_winograd_ = by_winograd && !bias_;
  } else if (by_winograd) {
    winograd_.emplace(weight_, bias_);
  } else if (weight_.is_cpu() && at::hasMKLDNN()) {
    const std::vector<Index> typical_input{1, inputs_, 128, 128};
    weight_ = call_onednn("mkldnn::_reorder_convolution_weight", "",
                          {weight_, padding_, stride_, no_dilation(), 1, typical_input});
  }
}

void Conv::check(const Tensor& x) const {
  require(x.size(1) == inputs_, "the weight {}.weight takes {} channels, and is given {}", name_,
          inputs_, x.size(1));
}

Tensor Conv::operator()(const Tensor& x, Activation then) const {
  check(x);
  if (winograd_) return (*winograd_)(x, then);
  if (weight_.is_mkldnn()) {
    return call_onednn("mkldnn::_convolution_pointwise", "",
                       {x, weight_, bias_, padding_, stride_, no_dilation(), 1, onednn_name(then),
                        no_scalars(), std::nullopt});
  }
  if (then == Activation::relu && weight_.is_cuda() && !weight_.requires_grad()) {
    return at::cudnn_convolution_relu(x, weight_, bias_, stride_, padding_, no_dilation(), 1);
  }
  Tensor y = trains_by_winograd_ ? differentiable_winograd(x, weight_)
                                 : at::conv2d(x, weight_, bias_, stride_, padding_);
  if (then == Activation::silu) return y.requires_grad() ? at::silu(y) : at::silu_(y);
  return then == Activation::relu ? y.relu_() : y;
}

Tensor Conv::added_to(const Tensor& sum, const Tensor& x) const {
  check(x);
  if (winograd_) return winograd_->added_to(sum, x);
  if (weight_.is_mkldnn()) {
    return call_onednn("mkldnn::_convolution_pointwise_", "binary",
                       {sum, x, weight_, bias_, padding_, stride_, no_dilation(), 1, "add",
                        std::nullopt, std::nullopt, no_scalars(), std::nullopt});
  }
  if (reach() > 0 || bias_ || weight_.requires_grad()) return (*this)(x).add_(sum);
  // As a product of matrices, it adds in the same pass.
  const auto by_pixel = [](const Tensor& batch) { return batch.movedim(1, 3).flatten(0, 2); };
  Tensor y = sum.contiguous(at::MemoryFormat::ChannelsLast);
  by_pixel(y).addmm_(by_pixel(x), weight_.flatten(1).t());
  return y;
}

ResidualBlocks::ResidualBlocks(Parameters& parameters, Activation activation,
                               const std::string& before, const std::string& after, Index first)
    : activation_(activation) {
  for (Index i = first;; ++i) {
    const std::string name = fmt::format("{}{}{}", before, i, after);
    if (!parameters.has(name + ".0.weight")) return;
    const Conv opening(parameters, name + ".0", 3);
    const Index kernel = parameters.is_pointwise(name + ".2.weight") ? 1 : 3;
    const Tensor last =
        parameters.take(name + ".2.weight", {opening.inputs(), opening.outputs(), kernel, kernel});
    const Conv closing(parameters, name + ".2", kernel);
    const bool only_mixes = kernel == 1 && !closing.bias_;
    blocks_.push_back({opening, closing, only_mixes ? in_one_pass(opening, last) : nullptr});
  }
}

ResidualBlocks::Fused ResidualBlocks::in_one_pass(const Conv& opening, const Tensor& mixing) const {
  if (!opening.winograd_) return nullptr;
  return std::bind_front(&Winograd::residual_block, *opening.winograd_, activation_,
                         mixing.flatten(1).t().contiguous());
}

Index ResidualBlocks::reach() const {
  Index reach = 0;
  for (const Block& block : blocks_) reach += block.opening.reach() + block.closing.reach();
  return reach;
}

Tensor ResidualBlocks::operator()(Tensor x) const {
  for (const auto& [opening, closing, both] : blocks_) {
    opening.check(x);
    x = both ? both(x) : closing.added_to(x, opening(x, activation_));
  }
  return x;
}

}  // namespace tessera
