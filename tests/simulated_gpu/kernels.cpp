#include <c10/util/Backtrace.h>
#include <c10/util/env.h>
#include <torch/library.h>

#include <fstream>
#include <iostream>
#include <mutex>

#include "base/json.hpp"
#include "device.hpp"

namespace tessera::simulated {
namespace {

using Stack = torch::jit::Stack;

/// Calls, bytes touched and waits for each operation. At exit, it goes to the file GPU_LOG.
class Log {
 public:
  // NOLINTNEXTLINE(bugprone-exception-escape): that ends the test, as it should.
  ~Log() {
    if (const auto path = c10::utils::get_env("GPU_LOG")) std::ofstream(*path) << Json(totals_);
  }

  void add(const std::string& operation, Index bytes, bool waits) {
    const std::scoped_lock lock(mutex_);
    auto& total = totals_[operation];
    total["calls"] += 1;
    total["bytes"] += bytes;
    total["waits"] += waits ? 1 : 0;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::map<std::string, Index>> totals_;
};

bool is_among(const c10::OperatorHandle& op, std::initializer_list<std::string> names) {
  return std::ranges::count(names, op.schema().name().substr(std::size("aten:"))) > 0;
}

bool is_written(const c10::OperatorHandle& op, std::size_t place) {
  const c10::AliasInfo* alias = op.schema().arguments()[place].alias_info();
  return alias != nullptr && alias->isWrite();
}

/// Replaces each tensor in a value, or in a list.
c10::IValue map_tensors(const c10::IValue& value, const auto& change) {
  if (value.isTensor() && value.toTensor().defined()) return change(value.toTensor());
  if (!value.isList()) return value;
  auto list = value.toList().copy();
  for (std::size_t i = 0; i < list.size(); ++i) list.set(i, map_tensors(list.get(i), change));
  return list;
}

std::vector<Tensor> tensors_in(const Stack& values) {
  std::vector<Tensor> found;
  for (const c10::IValue& value : values)
    map_tensors(value, [&](const Tensor& tensor) { return found.emplace_back(tensor); });
  return found;
}

/// Of the host's tensors, CUDA takes scalars into pointwise kernels, and indices, which it copies.
void check_host_argument(const c10::OperatorHandle& op, const Tensor& tensor, std::size_t place) {
  const bool takes_scalars =
      op.hasTag(at::Tag::pointwise) || is_among(op, {"fill_", "masked_fill_"});
  const bool is_index = is_among(op, {"index", "_index_put_impl_"}) && place > 0;
  if (is_among(op, {"copy_"}) || is_index ||
      (takes_scalars && tensor.dim() == 0 && !is_written(op, place)))
    return;
  std::cerr << c10::get_backtrace();
  TORCH_CHECK(false, op.schema().name(), " was given tensors of both the GPU and the host");
}

/// The host needs a value or a size that only the GPU knows, or copies to or from it.
bool waits(const c10::OperatorHandle& op, const Stack& arguments) {
  const auto tensors = tensors_in(arguments);
  if (is_among(op, {"copy_"}))
    return tensors[0].device() != tensors[1].device() && !arguments.back().toBool();
  if (is_among(op, {"index", "_index_put_impl_"})) {
    return std::ranges::any_of(
        tensors, [](const Tensor& part) { return part.is_cpu() || part.dtype() == at::kBool; });
  }
  return op.hasTag(at::Tag::data_dependent_output) || op.hasTag(at::Tag::dynamic_output_shape);
}

void record(const c10::OperatorHandle& op, const Stack& arguments, const Stack& results) {
  static Log log;
  const auto& returns = op.schema().returns();
  const bool is_view = !returns.empty() && returns[0].alias_info() && !op.schema().is_mutable();
  if (is_view || is_among(op, {"empty", "empty_strided", "resize_"})) return;
  Stack touched = arguments;
  if (!is_among(op, {"copy_"})) touched.insert(touched.end(), results.begin(), results.end());
  Index bytes = 0;
  for (const Tensor& tensor : tensors_in(touched)) {
    Index elements = 1;
    for (Index axis = 0; axis < tensor.dim(); ++axis)
      elements *= tensor.stride(axis) == 0 ? 1 : tensor.size(axis);
    bytes += elements * tensor.element_size();
  }
  log.add(op.schema().name(), bytes, waits(op, arguments));
}

void run_on_host(const c10::OperatorHandle& op, Stack* stack) {
  const Stack arguments = torch::jit::pop(*stack, op.schema().arguments().size());
  std::vector<Tensor> held;
  Stack moved;
  for (const c10::IValue& argument : arguments) {
    moved.push_back(argument.isDevice() ? at::Device(at::kCPU)
                                        : map_tensors(argument, [&](const Tensor& tensor) {
                                            if (tensor.is_cuda())
                                              return on_host(held.emplace_back(tensor));
                                            check_host_argument(op, tensor, moved.size());
                                            return tensor;
                                          }));
  }
  Stack results = moved;
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &results);
  for (c10::IValue& result : results)
    result = map_tensors(result, [&](const Tensor& host) { return on_gpu(host, held); });
  for (std::size_t i = 0, written = 0; i < arguments.size(); ++i) {
    if (!is_written(op, i)) continue;
    if (arguments[i].toTensor().is_cuda()) follow(arguments[i].toTensor(), moved[i].toTensor());
    results.at(written++) = arguments[i];
  }
  record(op, arguments, results);
  stack->insert(stack->end(), results.begin(), results.end());
}

Tensor convolution_relu(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
                        at::IntArrayRef stride, at::IntArrayRef padding, at::IntArrayRef dilation,
                        Index groups) {
  return at::conv2d(x, weight, bias, stride, padding, dilation, groups).relu_();
}

// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables)
TORCH_LIBRARY_IMPL(aten, CPU, library) { library.impl("cudnn_convolution_relu", convolution_relu); }

TORCH_LIBRARY_IMPL(aten, CUDA, library) {
  auto& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const auto op = dispatcher.findSchema(name);
    if (!op || !name.name.starts_with("aten::")) continue;
    if (op->hasKernelForDispatchKey(c10::DispatchKey::CPU) ||
        is_among(*op, {"copy_", "convolution", "convolution_backward"})) {
      library.impl(c10::toString(name).c_str(),
                   torch::CppFunction::makeFromBoxedFunction<run_on_host>());
    }
  }
}
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

}  // namespace
}  // namespace tessera::simulated
