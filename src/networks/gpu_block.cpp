#include "networks/gpu_block.hpp"

namespace tessera {
namespace {

/// For each tap, 16 inputs and 16 outputs, the eight weights that each lane gives its tensor core.
Tensor in_lane_order(const Tensor& weight) {
  const Index groups = weight.size(0) / 16;
  return weight.reshape({groups, 2, 8, groups, 2, 4, 2, -1})
      .permute({7, 3, 0, 2, 5, 1, 4, 6})
      .contiguous();
}

/// Of 16 outputs a lane gets two pairs, 8 apart. This makes them neighbours, for one store.
Tensor with_pairs_joined(const Tensor& weight) {
  return weight.unflatten(0, {-1, 4, 2, 2}).transpose(1, 2).flatten(0, 3);
}

}  // namespace

std::optional<GpuBlock> GpuBlock::from(const Tensor& opening, const Tensor& closing) {
  const Index width = opening.size(0);
  if (gpu_block::kernel_for == nullptr || !opening.is_cuda() || opening.requires_grad() ||
      opening.scalar_type() != at::kBFloat16 || !opening.sizes().equals({width, width, 3, 3}) ||
      !closing.sizes().equals({width, width, 1, 1}))
    return std::nullopt;
  const gpu_block::Kernel kernel = gpu_block::kernel_for(static_cast<int>(width));
  if (kernel == nullptr) return std::nullopt;
  return GpuBlock(kernel, opening, closing);
}

GpuBlock::GpuBlock(gpu_block::Kernel kernel, const Tensor& opening, const Tensor& closing)
    : kernel_(kernel),
      opening_(in_lane_order(opening)),
      closing_(in_lane_order(with_pairs_joined(closing))) {}

Tensor GpuBlock::operator()(const Tensor& x) const {
  const Tensor input = x.contiguous(at::MemoryFormat::ChannelsLast);
  Tensor y = at::empty_like(input, at::MemoryFormat::ChannelsLast);
  const auto length = [&](Index axis) { return static_cast<int>(x.size(axis)); };
  kernel_({input.const_data_ptr(), opening_.const_data_ptr(), closing_.const_data_ptr(),
           y.data_ptr(), length(0), length(2), length(3)});
  return y;
}

}  // namespace tessera
