#include <map>
#include <regex>

#include "base/error.hpp"
#include "io/formats.hpp"

namespace tessera {
namespace {

constexpr std::size_t longest_header = 4096;

std::string entry(const std::string& header, const std::string& key, const std::string& pattern) {
  std::smatch match;
  const bool found = std::regex_search(header, match, std::regex(key + R"(['"]\s*:\s*)" + pattern));
  require(found, "the header has no usable '{}'; save a plain array of numbers", key);
  return match[1];
}

at::ScalarType type_of(const std::string& code) {
  const std::map<std::string, at::ScalarType> types{
      {"b1", at::kByte},  {"u1", at::kByte},   {"i1", at::kChar},  {"u2", at::kUInt16},
      {"i2", at::kShort}, {"u4", at::kUInt32}, {"i4", at::kInt},   {"u8", at::kUInt64},
      {"i8", at::kLong},  {"f2", at::kHalf},   {"f4", at::kFloat}, {"f8", at::kDouble}};
  require(types.contains(code), "arrays of type '{}' are not images; save real numbers", code);
  return types.at(code);
}

class Raw : public Raster {
 public:
  Raw(fs::path path, RawArray array, const Axes& axes, const RasterInfo& info)
      : path_(std::move(path)), array_(std::move(array)), axes_(axes) {
    array_.check_fits_in(fs::file_size(path_));
    info_ = info;
    info_.compact = at::isIntegralType(array_.type, true) && at::elementSize(array_.type) <= 2;
  }

  Tensor read_band(Index band, const Box& box) override {
    const MappedFile file(path_);  // Mapped anew, so that pages once read do not stay resident.
    array_.check_fits_in(file.bytes().size());
    const auto width = static_cast<Index>(at::elementSize(array_.type));
    const Index start = (axes_.channel ? band * stride(*axes_.channel) : 0) +
                        box.top * stride(axes_.row) + box.left * stride(axes_.col);
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): from_blob has no read-only form.
    char* first = const_cast<char*>(file.bytes().data()) + array_.offset + start * width;
    const Tensor bytes =
        at::from_blob(first, {box.rows(), box.cols(), width},
                      {stride(axes_.row) * width, stride(axes_.col) * width, 1}, at::kByte);
    const Tensor copy =
        at::empty(bytes.sizes(), at::kByte).copy_(array_.big_endian ? bytes.flip(2) : bytes);
    return copy.view(array_.type).squeeze(2).to(at::kFloat);
  }

 private:
  Index stride(std::size_t axis) const {
    const auto here = array_.shape.begin() + static_cast<Index>(axis);
    return array_.column_major ? c10::multiply_integers(array_.shape.begin(), here)
                               : c10::multiply_integers(here + 1, array_.shape.end());
  }

  fs::path path_;
  RawArray array_;
  Axes axes_;
};

}  // namespace

void RawArray::check_fits_in(std::size_t file_size) const {
  auto bytes = static_cast<double>(at::elementSize(type));
  for (const Index length : shape) bytes *= static_cast<double>(length);
  require(static_cast<double>(offset) + bytes <= static_cast<double>(file_size),
          "the file is cut short: it has {} bytes, and its header promises {:.0f}", file_size,
          static_cast<double>(offset) + bytes);
}

RawArray parse_npy_header(std::string_view file) {
  require(file.size() >= 12, "the file is cut short");
  const int version = static_cast<unsigned char>(file[6]);
  require(version >= 1 && version <= 3, ".npy version {} is not known", version);
  const std::size_t start = version == 1 ? 10 : 12;
  std::uint32_t length = 0;
  std::memcpy(&length, &file[8], start - 8);
  require(length <= longest_header && start + length <= file.size(), "the header is damaged");
  const std::string header(file.substr(start, length));

  const std::string type = entry(header, "descr", R"(['"]([<>|=]\w{1,8})['"])");
  RawArray array{.offset = start + length,
                 .type = type_of(type.substr(1)),
                 .big_endian = type[0] == '>',
                 .column_major = entry(header, "fortran_order", "(True|False)") == "True",
                 .shape = {}};
  const std::string shape = entry(header, "shape", R"(\(([0-9L, ]{0,200})\))");
  const std::regex digits("[0-9]{1,15}");
  for (std::sregex_iterator n(shape.begin(), shape.end(), digits), end; n != end; ++n) {
    array.shape.push_back(std::stoll(n->str()));
  }
  array.check_fits_in(file.size());
  return array;
}

std::string npy_header(Index channels, Size size) {
  const std::string shape = (channels > 1 ? fmt::format("{}, ", channels) : "") +
                            fmt::format("{}, {}", size.rows, size.cols);
  const std::string text =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({})}}", shape);
  return std::string("\x93NUMPY\x01\x00\x76\x00", 10) + fmt::format("{:<117}\n", text);
}

std::unique_ptr<Raster> open_raw(const fs::path& path, const RawArray& array, const Axes& axes,
                                 const RasterInfo& info) {
  return std::make_unique<Raw>(path, array, axes, info);
}

std::unique_ptr<Raster> open_npy(const fs::path& path) {
  const RawArray array = parse_npy_header(MappedFile(path).bytes());
  const Axes axes(array.shape);
  return open_raw(path, array, axes, {.size = axes.size, .channels = axes.channels});
}

}  // namespace tessera
