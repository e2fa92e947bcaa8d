#include "base/error.hpp"
#include "base/json.hpp"
#include "networks/weights.hpp"

namespace tessera {
namespace {

constexpr std::uint64_t longest_header = std::uint64_t{16} << 20;

const std::map<std::string, at::ScalarType>& types() {
  static const std::map<std::string, at::ScalarType> table{
      {"F64", at::kDouble}, {"F32", at::kFloat}, {"F16", at::kHalf}, {"BF16", at::kBFloat16},
      {"I64", at::kLong},   {"I32", at::kInt},   {"U8", at::kByte}};
  return table;
}

Tensor parse_tensor(const std::string& name, const Json& entry, std::string_view data) {
  const auto type = types().find(entry.at("dtype"));
  require(type != types().end(), "the weight {} has an unsupported type", name);
  const std::vector<Index> shape = entry.at("shape");
  const std::uint64_t begin = entry.at("data_offsets").at(0);
  const std::uint64_t end = entry.at("data_offsets").at(1);
  require(begin <= end && end <= data.size(), "the file is cut short in the weight {}", name);
  auto bytes = static_cast<double>(at::elementSize(type->second));
  for (const Index length : shape) bytes *= static_cast<double>(length);
  require(bytes == static_cast<double>(end - begin), "the weight {} does not fit its shape", name);
  const Tensor tensor = at::empty(shape, type->second);
  data.copy(static_cast<char*>(tensor.data_ptr()), end - begin, begin);
  return tensor;
}

}  // namespace

Weights parse_safetensors(std::string_view file) {
  std::uint64_t length = 0;
  require(file.size() > sizeof length && file[sizeof length] == '{',
          "not a safetensors file, a PyTorch zip file or a model folder");
  std::memcpy(&length, file.data(), sizeof length);
  file.remove_prefix(sizeof length);
  require(length <= std::min(file.size(), longest_header), "the file is cut short in its header");
  const Json header = Json::parse(file.substr(0, length));
  Weights weights;
  std::size_t copied = 0;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") {
      weights.metadata = entry;
      continue;
    }
    copied += (weights.tensors[name] = parse_tensor(name, entry, file.substr(length))).nbytes();
    require(copied <= file.size(), "the weights overlap");
  }
  return weights;
}

std::string to_safetensors(const Weights& weights) {
  Json header{{"__metadata__", weights.metadata}};
  std::string data;
  for (const auto& [name, tensor] : weights.tensors) {
    const Tensor host = tensor.detach().cpu().contiguous();
    const auto type =
        std::ranges::find(types(), host.scalar_type(), [](const auto& t) { return t.second; });
    header[name] = {{"dtype", type->first},
                    {"shape", host.sizes().vec()},
                    {"data_offsets", {data.size(), data.size() + host.nbytes()}}};
    data.append(static_cast<const char*>(host.data_ptr()), host.nbytes());
  }
  std::string text = to_text(header);
  text.resize(round_up(std::ssize(text), 8), ' ');
  const std::uint64_t length = text.size();
  std::string prefix(sizeof length, '\0');
  std::memcpy(prefix.data(), &length, sizeof length);
  return prefix + text + data;
}

Weights parse_weights(std::string_view file) {
  require(!file.starts_with("\x80\x02\x8a\x0a"),
          "this is PyTorch's old layout; convert it with: python -c \"import torch; "
          "torch.save(torch.load('OLD.pth', 'cpu', weights_only=True), 'NEW.pth')\"");
  return file.starts_with("PK\3\4") ? parse_torch_zip(file) : parse_safetensors(file);
}

}  // namespace tessera
