// LibTorch's header below uses off_t without declaring it.
#include <sys/types.h>
// Now it can be included.
#include <caffe2/serialize/in_memory_adapter.h>
#include <caffe2/serialize/inline_container.h>

#include "base/error.hpp"
#include "networks/pickle.hpp"
#include "networks/weights.hpp"

namespace tessera {
namespace {

class Archive {
 public:
  explicit Archive(std::string_view file)
      : size_(file.size()),
        zip_(std::make_shared<caffe2::serialize::MemoryReadAdapter>(file.data(),
                                                                    std::ssize(file))) {}

  std::vector<std::string> entries() { return zip_.getAllRecords(); }

  /// torch.save does not compress, so no honest entry is larger than the file.
  Tensor bytes(const std::string& name) {
    require(zip_.getRecordSize(name) <= size_, "the entry {} is larger than the file", name);
    const auto [data, length] = zip_.getRecord(name);
    return at::from_blob(data.get(), {static_cast<Index>(length)}, at::kByte).clone();
  }

 private:
  std::size_t size_;
  caffe2::serialize::PyTorchStreamReader zip_;
};

bool is_call(const Json& value, const char* name) {
  return value.is_object() && value.contains("call") && value["call"] == name;
}

/// The arguments are (storage, offset, shape, strides, ...), and a storage is (_, type, key, ...).
Tensor rebuild(const Json& arguments, Archive& archive, std::map<std::string, Tensor>& storages) {
  const std::map<std::string, at::ScalarType> types{{"FloatStorage", at::kFloat},
                                                    {"HalfStorage", at::kHalf},
                                                    {"DoubleStorage", at::kDouble},
                                                    {"BFloat16Storage", at::kBFloat16},
                                                    {"LongStorage", at::kLong}};
  const std::string type = arguments.at(0).at(1);
  const std::string key = arguments.at(0).at(2);
  require(types.contains(type), "weights of type {} are not supported", type);
  if (!storages.contains(key)) storages[key] = archive.bytes("data/" + key);
  const Tensor storage = storages[key].view(types.at(type));
  const Tensor tensor =
      storage.as_strided(arguments.at(2).get<std::vector<Index>>(),
                         arguments.at(3).get<std::vector<Index>>(), arguments.at(1).get<Index>());
  require(tensor.numel() <= storage.numel(), "a weight is larger than its storage");
  return tensor;
}

}  // namespace

std::vector<std::string> zip_entries(std::string_view file) { return Archive(file).entries(); }

Weights parse_torch_zip(std::string_view file) {
  Archive archive(file);
  const Tensor pickle = archive.bytes("data.pkl");
  Json dictionary = parse_pickle({static_cast<const char*>(pickle.data_ptr()), pickle.nbytes()});
  for (const char* wrapper : {"state_dict", "model_state_dict", "params_ema", "params", "model"}) {
    if (dictionary.contains(wrapper)) dictionary = Json(dictionary[wrapper]);
  }
  Weights weights;
  std::map<std::string, Tensor> storages;
  for (const auto& [name, entry] : dictionary.items()) {
    const Json& value = is_call(entry, "_rebuild_parameter") ? entry.at("arguments").at(0) : entry;
    if (!is_call(value, "_rebuild_tensor_v2")) continue;
    // DataParallel puts "module." before every name.
    weights.tensors[name.starts_with("module.") ? name.substr(7) : name] =
        rebuild(value.at("arguments"), archive, storages);
  }
  require(!weights.tensors.empty(), "the file holds no weights; save model.state_dict()");
  return weights;
}

}  // namespace tessera
