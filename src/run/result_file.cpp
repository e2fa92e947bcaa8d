#include "run/result_file.hpp"

#include <highfive/highfive.hpp>
#include <ranges>

#include "base/error.hpp"
#include "base/filters.hpp"
#include "base/text.hpp"
#include "io/writers.hpp"

namespace tessera {
namespace {

/// In the order of a FITS file's extensions. The first that a result has is its main image.
constexpr std::array exported{"image", "mean", "std", "lower", "upper", "residual", "flags"};
constexpr Index largest_picture = Index{1} << 26;

std::vector<SharedFile::Array> over(const Box& box, std::vector<SharedFile::Array> images,
                                    const std::vector<SharedFile::Array>& others) {
  for (auto& image : images) image.shape.insert(image.shape.end(), {box.rows(), box.cols()});
  images.insert(images.end(), others.begin(), others.end());
  return images;
}

void write_png(const fs::path& path, Raster& image, const Json& metadata,
               const Reporter& reporter) {
  Tensor values = image.read_all();
  if (values.size(0) != 3) values = values.narrow(0, 0, 1);
  const double black = metadata.contains("white") ? 0 : finite_quantile(values, 0);
  const double white = metadata.value("white", finite_quantile(values, 1));
  reporter.say("{} shows {:.6g} as black and {:.6g} as white; {} values are clipped", path.string(),
               black, white, scalar(((values < black) | (values > white)).sum()));
  write_whole(path, encode_picture((values - black) / (white - black), "PNG"));
}

}  // namespace

fs::path hdf5_behind(const fs::path& output) {
  return format_of(output) == Format::hdf5 ? output : with_suffix(output, ".h5");
}

fs::path companion(const fs::path& output, const std::string& ending) {
  return fs::path(output).replace_extension(ending);
}

std::vector<fs::path> files_of(const fs::path& output) {
  std::vector<fs::path> files{output, hdf5_behind(output)};
  if (const Format format = format_of(output); format == Format::tiff || format == Format::npy) {
    for (const char* name : std::span(exported).subspan(2)) files.push_back(beside(output, name));
  }
  return files;
}

void check_not_among(const std::vector<fs::path>& outputs, const std::vector<std::string>& inputs) {
  for (const fs::path& output : outputs) {
    require(!fs::is_directory(output), "{}: it is a folder; choose another output",
            output.string());
    for (const std::string& input : inputs) {
      std::error_code either_is_missing;
      require(!fs::equivalent(output, input, either_is_missing),
              "{}: it is an input, and would be overwritten; choose another output", input);
    }
  }
}

ResultFile::ResultFile(const Comm& comm, const fs::path& output, const Box& box,
                       std::vector<SharedFile::Array> images,
                       const std::vector<SharedFile::Array>& others)
    : comm_(comm),
      output_(output),
      box_(box),
      file_(comm, hdf5_behind(output), over(box, std::move(images), others)) {}

void ResultFile::put(const std::string& name, const Box& core, const Tensor& values,
                     std::vector<Index> leading) {
  const Box part = core & box_;
  if (part.empty()) return;
  leading.insert(leading.end(), {part.top - box_.top, part.left - box_.left});
  file_.write(name, leading, crop(values, core, part));
}

void ResultFile::finish(const Json& attributes,
                        const std::function<void(HighFive::File&)>& annotate) {
  file_.finish([&](HighFive::File& file) {
    write_attributes(file, {{"kind", "result"},
                            {"format_version", format_version},
                            {"program_version", TESSERA_VERSION}});
    write_attributes(file, attributes);
    if (annotate) annotate(file);
  });
}

void ResultFile::deliver(const Json& attributes, const Reporter& reporter) {
  finish(attributes);
  if (format_of(output_) == Format::hdf5) return;
  comm_.on_root([&] {
    export_result(output_, output_, reporter);
    fs::remove(hdf5_behind(output_));
  });
}

HighFive::File open_result(const fs::path& output) {
  const fs::path path = hdf5_behind(output);
  return reading(path, [&] {
    require(fs::exists(path), "no such file");
    auto file = open_for_reading(path);
    require(file.hasAttribute("kind") && file.getAttribute("kind").read<std::string>() == "result",
            "it is not a result of Tessera");
    require(file.getAttribute("format_version").read<int>() <= ResultFile::format_version,
            "a later Tessera wrote it; use that version");
    return file;
  });
}

void export_result(const fs::path& result, const fs::path& output, const Reporter& reporter) {
  const auto file = open_result(result);
  const std::string settings =
      file.hasAttribute("settings") ? file.getAttribute("settings").read<std::string>() : "";
  if (lowercase_extension(output) == ".toml") return write_whole(output, settings);
  if (file.hasAttribute("inputs")) check_not_among(files_of(output), read_json(file, "inputs"));
  const Json metadata = read_json(file, "metadata");
  std::vector<NamedImage> images;
  for (const char* name : exported) {
    if (file.exist(name))
      images.push_back({name, open_raster(hdf5_behind(result), {.dataset = name})});
  }
  const Format format = format_of(output);
  require(format != Format::hdf5,
          "{}: the result is HDF5 already; export to .fits, .tif, .npy, .png or .toml",
          output.string());
  if (format == Format::png) {
    require(images.front().pixels->info().size.area() <= largest_picture,
            "{}: the image is too large for PNG; use .tif", output.string());
    return write_png(output, *images.front().pixels, metadata, reporter);
  }
  if (format == Format::fits) {
    std::vector<std::string> history{"Made by Tessera " TESSERA_VERSION
                                     ". Values are per input pixel, also after upsampling."};
    for (const auto line : split(trimmed(settings), '\n')) history.emplace_back(line);
    return write_fits(output, images, metadata, history);
  }
  // The main image comes last, so that it exists only when all do.
  fs::remove(output);
  for (const NamedImage& image : images | std::views::reverse) {
    const fs::path path = &image == &images.front() ? output : beside(output, image.name);
    format == Format::tiff ? write_tiff(path, image, metadata) : write_npy(path, *image.pixels);
  }
}

}  // namespace tessera
