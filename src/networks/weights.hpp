#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/files.hpp"
#include "base/tensor.hpp"

namespace tessera {

struct Weights {
  std::map<std::string, Tensor> tensors;
  std::map<std::string, std::string> metadata;
};

Weights parse_safetensors(std::string_view file);
std::string to_safetensors(const Weights& weights);

/// The tensors of a file that torch.save wrote. Nothing in the file is ever run.
Weights parse_torch_zip(std::string_view file);
/// The names in a zip file, without their common first folder.
std::vector<std::string> zip_entries(std::string_view file);

/// Either kind of file, recognised by its content.
Weights parse_weights(std::string_view file);

/// The files of the built-in priors and of the error networks, which are compiled in.
std::string_view builtin_file(bool colour);
std::string_view error_network_file(bool colour);

}  // namespace tessera
