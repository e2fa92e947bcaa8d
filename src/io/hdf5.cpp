#include "io/hdf5.hpp"

#include <ATen/DeviceAccelerator.h>

#include <highfive/highfive.hpp>

#include "base/error.hpp"
#include "io/formats.hpp"

namespace tessera {
namespace {

using HighFive::File;

std::vector<std::size_t> to_sizes(at::IntArrayRef numbers) {
  return {numbers.begin(), numbers.end()};
}

/// Without this, HDF5 holds small writes back until a dataset closes, and loses their errors.
struct Unbuffered {
  static void apply(hid_t list) { H5Pset_sieve_buf_size(list, 0); }
};

/// HDF5's own locks fail on many cluster file systems, and files here are never changed in place.
HighFive::FileAccessProps plain_access() {
  struct NoLocks {
    static void apply(hid_t list) { H5Pset_file_locking(list, false, true); }
  };
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);  // Errors arrive as exceptions, and are told once.
  HighFive::FileAccessProps access;
  access.add(Unbuffered());
  access.add(NoLocks());
  return access;
}

/// Space is never read before it is written, so filling it would write each file twice.
struct NoFill {
  static void apply(hid_t list) { H5Pset_fill_time(list, H5D_FILL_TIME_NEVER); }
};

HighFive::DataType datatype_of(at::ScalarType type) {
  if (type == at::kByte) return HighFive::create_datatype<std::uint8_t>();
  if (type == at::kUInt16) return HighFive::create_datatype<std::uint16_t>();
  return HighFive::create_datatype<float>();
}

void find_arrays(const HighFive::Group& group, int depth, std::vector<std::string>& names) {
  constexpr int deepest = 8;  // Hard links can form cycles.
  for (const std::string& name : group.listObjectNames()) {
    if (group.getLinkType(name) != HighFive::LinkType::Hard) continue;
    const auto type = group.getObjectType(name);
    if (type == HighFive::ObjectType::Group && depth < deepest) {
      find_arrays(group.getGroup(name), depth + 1, names);
    } else if (type == HighFive::ObjectType::Dataset) {
      const auto dataset = group.getDataSet(name);
      if (dataset.getDimensions().size() >= 2) names.push_back(dataset.getPath());
    }
  }
}

std::string choose_dataset(const File& file, const std::string& wanted) {
  if (!wanted.empty() && file.exist(wanted)) return wanted;
  if (wanted.empty() && is_result(file) && file.exist("mean")) return "mean";
  std::vector<std::string> names;
  find_arrays(file.getGroup("/"), 0, names);
  require(!names.empty(), "the file holds no array with two or more axes");
  require(wanted.empty(), "there is no dataset {}; the images are {}", wanted,
          fmt::join(names, ", "));
  require(names.size() == 1, "choose one of {} with --dataset", fmt::join(names, ", "));
  return names.front();
}

std::optional<double> number_of(const HighFive::DataSet& dataset, const std::string& attribute) {
  if (!dataset.hasAttribute(attribute)) return std::nullopt;
  return reading(attribute, [&] { return dataset.getAttribute(attribute).read<double>(); });
}

class Hdf5Raster : public Raster {
 public:
  Hdf5Raster(const File& file, HighFive::DataSet dataset, std::optional<double> nodata)
      : dataset_(std::move(dataset)),
        nodata_(nodata),
        shape_(shape_of(dataset_)),
        axes_(shape_, /*channels_first=*/is_result(file)) {
    const auto type = dataset_.getDataType();
    info_ = {.size = axes_.size,
             .channels = axes_.channels,
             .compact = type.getClass() == HighFive::DataTypeClass::Integer && type.getSize() <= 2};
    if (is_result(file) && file.hasAttribute("metadata")) {
      info_.metadata = read_json(file, "metadata");
    }
  }

  Tensor read_band(Index band, const Box& box) override {
    std::vector<Index> start(shape_.size(), 0);
    std::vector<Index> count(shape_.size(), 1);
    if (axes_.channel) start[*axes_.channel] = band;
    start[axes_.row] = box.top;
    start[axes_.col] = box.left;
    count[axes_.row] = box.rows();
    count[axes_.col] = box.cols();
    const Tensor values = read_block(dataset_, start, count).view({box.rows(), box.cols()});
    return nodata_ ? values.masked_fill_(values == static_cast<float>(*nodata_), not_a_number)
                   : values;
  }

 private:
  static std::vector<Index> shape_of(const HighFive::DataSet& dataset) {
    const auto shape = dataset.getDimensions();
    return {shape.begin(), shape.end()};
  }

  HighFive::DataSet dataset_;
  std::optional<double> nodata_;
  std::vector<Index> shape_;
  Axes axes_;
};

Index bytes_of(const std::vector<SharedFile::Array>& arrays) {
  Index bytes = 0;
  for (const auto& array : arrays) {
    bytes += c10::multiply_integers(array.shape) * static_cast<Index>(at::elementSize(array.type));
  }
  return bytes;
}

/// On a large GPU, enough for a row of a gigapixel's tiles in all the images of a grey result.
std::size_t bytes_to_spare(at::Device device) {
  if (device.is_cpu()) return 48 << 20;
  return std::min(std::size_t{2} << 30, at::accelerator::getMemoryInfo(device.index()).first / 8);
}

}  // namespace

File open_for_reading(const fs::path& path) { return File(path, File::ReadOnly, plain_access()); }

File create_file(const fs::path& path) { return File(path, File::Truncate, plain_access()); }

Tensor read_block(const HighFive::DataSet& dataset, const std::vector<Index>& start,
                  const std::vector<Index>& shape) {
  const Tensor values = at::empty(shape);
  dataset.select(to_sizes(start), to_sizes(shape)).read_raw(values.data_ptr<float>());
  return values;
}

Json read_json(const File& file, const std::string& attribute) {
  return Json::parse(file.getAttribute(attribute).read<std::string>());
}

HighFive::DataSet write_array(HighFive::Group& group, const std::string& name,
                              const Tensor& values) {
  auto dataset = group.createDataSet<double>(name, HighFive::DataSpace(to_sizes(values.sizes())));
  if (values.numel() > 0) dataset.write_raw(to_vector(values).data());
  return dataset;
}

bool is_result(const File& file) {
  return file.hasAttribute("format_version") && file.hasAttribute("kind") &&
         file.getAttribute("kind").read<std::string>() == "result";
}

bool is_hdf5(const fs::path& path) {
  return H5Fis_accessible(path.c_str(), plain_access().getId()) > 0;
}

/// With the attributes by which netCDF marks gaps and packs values.
std::unique_ptr<Raster> open_hdf5(const fs::path& path, const Selection& selection) {
  const File file = open_for_reading(path);
  const auto dataset = file.getDataSet(choose_dataset(file, selection.dataset));
  const auto nodata =
      number_of(dataset, dataset.hasAttribute("_FillValue") ? "_FillValue" : "missing_value");
  return scaled(
      std::make_unique<Hdf5Raster>(file, dataset, selection.uses_nodata ? nodata : std::nullopt),
      number_of(dataset, "scale_factor").value_or(1), number_of(dataset, "add_offset").value_or(0));
}

SharedFile::SharedFile(const Comm& comm, fs::path path, const std::vector<Array>& arrays)
    : comm_(comm), path_(std::move(path)) {
  comm_.on_root([&] { check_room(path_, bytes_of(arrays)); });
  comm_.agree([&] {
    auto access = plain_access();
    if (comm_.size() > 1) access.add(HighFive::MPIOFileAccess(comm_.raw(), MPI_INFO_NULL));
    file_.emplace(fs::absolute(draft_of(path_)), File::Truncate, access);
    HighFive::DataSetCreateProps creation;
    creation.add(NoFill());
    for (const auto& [name, shape, type] : arrays) {
      file_->createDataSet(name, HighFive::DataSpace(to_sizes(shape)), datatype_of(type), creation);
      widths_[name] = shape.back();
    }
  });
}

SharedFile::~SharedFile() {
  file_.reset();
  std::error_code already_gone;
  if (comm_.is_root()) fs::remove(draft_of(path_), already_gone);
}

void SharedFile::write(const std::string& name, const std::vector<Index>& start,
                       const Tensor& values) {
  constexpr std::size_t fewest_pending_bytes = 8 << 20;
  const bool ends_rows = start.back() + values.size(-1) == widths_.at(name);
  const std::scoped_lock lock(mutex_);
  if (!most_pending_bytes_) most_pending_bytes_ = bytes_to_spare(values.device());
  // Only now have the rows of every array ended.
  if (rows_are_whole_ && !ends_rows && pending_bytes_ >= fewest_pending_bytes) write_pending();
  pending_[{name, start}] = values;
  pending_bytes_ += values.nbytes();
  rows_are_whole_ = ends_rows;
  if (pending_bytes_ >= most_pending_bytes_) write_pending();
}

/// Each row of a block is a call to the system, so neighbours are joined first.
void SharedFile::write_pending() {
  constexpr std::size_t longest_run = 32;
  const Blocks blocks = std::exchange(pending_, {});
  pending_bytes_ = 0;
  for (auto next = blocks.begin(); next != blocks.end();) {
    const auto& [name, start] = next->first;
    std::vector<Tensor> run;
    for (auto place = next->first;
         next != blocks.end() && next->first == place && run.size() < longest_run; ++next) {
      run.push_back(next->second);
      place.second.back() += next->second.size(-1);
    }
    write_joined(name, start, run);
  }
  // A page that is let go half written has to be read back, and other ranks may share any page.
  if (rows_are_whole_ && comm_.size() == 1) write_behind(path_);
}

/// Some rows at a time, so that the host needs little memory for what a GPU holds.
void SharedFile::write_joined(const std::string& name, std::vector<Index> start,
                              const std::vector<Tensor>& blocks) {
  constexpr Index values_at_once = 4 << 20;
  const Index rows = blocks.front().size(-2);
  const Index step = ceil_div(values_at_once * rows, blocks.front().numel() * std::ssize(blocks));
  for (Index row = 0; row < rows; row += step, start.end()[-2] += step) {
    std::vector<Tensor> parts;
    parts.reserve(blocks.size());
    for (const Tensor& block : blocks) parts.push_back(block.slice(-2, row, row + step));
    const Tensor joined = at::cat(parts, -1).contiguous().cpu();
    auto shape = to_sizes(joined.sizes());
    shape.insert(shape.begin(), start.size() - shape.size(), 1);
    try {
      file_.value()
          .getDataSet(name)
          .select(to_sizes(start), shape)
          .write_raw(joined.data_ptr(), datatype_of(joined.scalar_type()));
    } catch (const HighFive::Exception& error) {
      fail("{}: cannot be written; is the disk full? ({})", path_.string(), headline(error));
    }
  }
}

void SharedFile::finish(const std::function<void(File&)>& annotate) {
  comm_.agree([&] { write_pending(); });
  comm_.agree([&] { file_.value().flush(); });
  comm_.agree([&] { file_.reset(); });
  comm_.on_root([&] {
    {
      File file(draft_of(path_), File::ReadWrite, plain_access());
      annotate(file);
      file.flush();
    }
    publish(path_);
  });
}

}  // namespace tessera
