#pragma once

#include <highfive/H5File.hpp>
#include <map>
#include <mutex>

#include "base/files.hpp"
#include "base/json.hpp"
#include "grid/box.hpp"
#include "parallel/comm.hpp"

namespace tessera {

/// Opens for this rank alone.
HighFive::File open_for_reading(const fs::path& path);

bool is_result(const HighFive::File& file);

/// Reads a block of a dataset as float32.
Tensor read_block(const HighFive::DataSet& dataset, const std::vector<Index>& start,
                  const std::vector<Index>& shape);
Json read_json(const HighFive::File& file, const std::string& attribute);

/// Writes numbers and strings as such, and any other value as JSON text.
template <class Object>
void write_attributes(Object& object, const Json& attributes) {
  for (const auto& [name, value] : attributes.items()) {
    if (value.is_number_integer()) {
      object.createAttribute(name, value.template get<Index>());
    } else if (value.is_number()) {
      object.createAttribute(name, value.template get<double>());
    } else {
      object.createAttribute(
          name, value.is_string() ? value.template get<std::string>() : to_text(value));
    }
  }
}

/// Writes a whole array of float64.
HighFive::DataSet write_array(HighFive::Group& group, const std::string& name,
                              const Tensor& values);

/// An HDF5 file that all ranks fill together, and that gets its name only when it is whole.
class SharedFile {
 public:
  struct Array {
    std::string name;
    std::vector<Index> shape;
    at::ScalarType type = at::kFloat;  ///< Or uint8 or uint16.
  };

  /// Collective. Fails at once if the disk has no room.
  SharedFile(const Comm& comm, fs::path path, const std::vector<Array>& arrays);
  SharedFile(const SharedFile&) = delete;
  SharedFile& operator=(const SharedFile&) = delete;
  /// Collective. Removes a file that was not finished.
  ~SharedFile();

  /// Writes `values` at `start`. Leading axes that `values` lacks have length 1. They may be held
  /// until finish, and must not change. Thread-safe.
  void write(const std::string& name, const std::vector<Index>& start, const Tensor& values);
  /// Collective. Closes the file, lets the root add small things to it, and publishes it.
  void finish(const std::function<void(HighFive::File&)>& annotate);

 private:
  /// By array and then by start, so that blocks that lie side by side follow one another.
  using Blocks = std::map<std::pair<std::string, std::vector<Index>>, Tensor>;

  void write_pending();
  void write_joined(const std::string& name, std::vector<Index> start,
                    const std::vector<Tensor>& blocks);

  const Comm& comm_;
  fs::path path_;
  std::optional<HighFive::File> file_;
  std::map<std::string, Index> widths_;
  std::mutex mutex_;
  Blocks pending_;
  std::size_t pending_bytes_ = 0;
  std::optional<std::size_t> most_pending_bytes_;
  bool rows_are_whole_ = false;
};

/// Creates a file for this rank alone.
HighFive::File create_file(const fs::path& path);

}  // namespace tessera
