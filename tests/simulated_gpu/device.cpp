#include "device.hpp"

#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/util/env.h>

#include <bit>

#include "grid/philox.hpp"

namespace tessera::simulated {
namespace {

const c10::Storage& storage_behind(const Tensor& tensor) {
  return *static_cast<const c10::Storage*>(tensor.storage().data_ptr().get_context());
}

/// From the host's address to the GPU's, or back.
void* other_address(const void* address) {
  return std::bit_cast<void*>(std::bit_cast<std::uintptr_t>(address) ^ std::uintptr_t{1} << 55);
}

c10::DataPtr hidden(const c10::Storage& host) {
  return {other_address(host.data()), std::make_unique<c10::Storage>(host).release(),
          [](void* held) { std::default_delete<c10::Storage>()(static_cast<c10::Storage*>(held)); },
          gpu()};
}

Tensor view_of(c10::Storage storage, c10::DispatchKey key, const Tensor& like) {
  auto view = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), key, like.dtype());
  c10::TensorImpl& parts = *view.unsafeGetTensorImpl();
  parts.set_sizes_and_strides(like.sizes(), like.strides(), like.storage_offset());
  parts._set_conj(like.is_conj());
  parts._set_neg(like.is_neg());
  return view;
}

struct Memory : c10::DeviceAllocator {
  c10::DataPtr allocate(std::size_t bytes) override {
    return hidden(
        c10::Storage(c10::Storage::use_byte_size_t(), bytes, c10::GetCPUAllocator(), true));
  }
  std::pair<std::size_t, std::size_t> getMemoryInfo(c10::DeviceIndex /*device*/) override {
    const std::size_t bytes = std::stoull(c10::utils::get_env("GPU_BYTES").value_or("80000000000"));
    return {bytes, bytes};
  }

  bool initialized() override { return true; }
  void copy_data(void*, const void*, std::size_t) const override { TORCH_CHECK(false); }
  void emptyCache(c10::MempoolId_t) override {}
  void recordStream(const c10::DataPtr&, c10::Stream) override {}
  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex) override { return {}; }
  void resetAccumulatedStats(c10::DeviceIndex) override {}
  void resetPeakStats(c10::DeviceIndex) override {}
};

Memory& memory() {
  static Memory one;
  return one;
}

struct Guard : c10::impl::NoOpDeviceGuardImpl<at::kCUDA> {
  at::Device getDevice() const override { return gpu(); }
  at::Device exchangeDevice(at::Device /*device*/) const override { return gpu(); }
  void synchronizeDevice(c10::DeviceIndex /*device*/) const override {}
  c10::Stream getStream(at::Device /*device*/) const noexcept override {
    return c10::Stream(c10::Stream::DEFAULT, gpu());
  }
  c10::Stream exchangeStream(c10::Stream /*stream*/) const noexcept override {
    return getStream(gpu());
  }
  void record(void**, const c10::Stream&, c10::DeviceIndex, c10::EventFlag) const override {}
  void block(void*, const c10::Stream&) const override {}
};

struct CUDAHooks : at::CUDAHooksInterface {
  explicit CUDAHooks(at::CUDAHooksArgs /*none*/) {}
  void init() const override { c10::SetAllocator(at::kCUDA, &memory()); }
  bool hasCUDA() const override { return true; }
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex /*device*/) const override { return true; }
  c10::DeviceIndex deviceCount() const override { return 1; }
  at::Allocator* getPinnedMemoryAllocator() const override { return c10::GetCPUAllocator(); }
};

using at::CUDAHooksRegistry;
using at::RegistererCUDAHooksRegistry;
REGISTER_CUDA_HOOKS(CUDAHooks)
C10_REGISTER_GUARD_IMPL(CUDA, Guard)

}  // namespace

Tensor on_host(const Tensor& tensor) {
  return view_of(storage_behind(tensor), c10::DispatchKey::CPU, tensor);
}

Tensor on_gpu(const Tensor& host, const std::vector<Tensor>& relatives) {
  const auto relative = std::ranges::find_if(relatives, [&](const Tensor& tensor) {
    return storage_behind(tensor).is_alias_of(host.storage());
  });
  return view_of(relative != relatives.end()
                     ? relative->storage()
                     : c10::Storage(c10::Storage::use_byte_size_t(), host.storage().nbytes(),
                                    hidden(host.storage()), &memory(), true),
                 c10::DispatchKey::CUDA, host);
}

void follow(const Tensor& tensor, const Tensor& host) {
  if (tensor.storage().nbytes() != host.storage().nbytes() ||
      !storage_behind(tensor).is_alias_of(host.storage())) {
    tensor.storage().set_data_ptr_noswap(hidden(host.storage()));
    tensor.storage().set_nbytes(host.storage().nbytes());
  }
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(host.sizes(), host.strides(),
                                                      host.storage_offset());
}

}  // namespace tessera::simulated

void tessera::philox::fill_on_gpu(const Job& job, bool normal) {
  Job on_host = job;
  on_host.values = static_cast<float*>(simulated::other_address(job.values));
  fill_portably(on_host, normal);
}
