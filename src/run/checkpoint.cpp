#include "run/checkpoint.hpp"

#include <highfive/highfive.hpp>
#include <ranges>
#include <set>

#include "base/error.hpp"
#include "io/hdf5.hpp"

namespace tessera {
namespace {

/// A stack of fields is one array: fields x layers x channels x rows x columns.
std::vector<Index> shape_of(const std::vector<Field*>& stack) {
  const Field& field = *stack.front();
  const Size size = field.layout().tiling().domain().coarsened(field.stride()).size();
  return {std::ssize(stack), field.layout().layers(), field.channels(), size.rows, size.cols};
}

std::vector<Index> start_of(Index number, const Field& field, const Tile& tile) {
  const Box& domain = field.layout().tiling().domain();
  return {number, tile.layer, 0, (tile.core.top - domain.top) / field.stride(),
          (tile.core.left - domain.left) / field.stride()};
}

void write_stack(SharedFile& file, const std::string& name, const std::vector<Field*>& stack) {
  for (Index number = 0; number < std::ssize(stack); ++number) {
    const Field& field = *stack[number];
    for (const Tile& tile : field.layout().tiles_by_row())
      file.write(name, start_of(number, field, tile), field.stored(tile.slot));
  }
}

Index checksum_of(const std::vector<Field*>& stack) {
  Index sum = 0;
  for (const Field* field : stack) sum += field->checksum();
  return sum;
}

Index checksum_of(const std::vector<double>& table) {
  return tessera::checksum_of(table.data(), table.size() * sizeof(double));
}

Json read_header(const fs::path& path) {
  const auto file = open_for_reading(path);
  const auto text = file.getAttribute("header").read<std::string>();
  require(file.getAttribute("header_checksum").read<Index>() == tessera::checksum_of(text),
          "its header fails its checksum");
  Json header = Json::parse(text);
  // Jobs end as they began. Version 1 knew only the cautious annealing, and 2 still used it for
  // bright sources.
  if (header["format_version"] == 2) header["implied"]["cautious if bright"] = true;
  if (header["format_version"] == 1)
    header["identity"]["cautious"] = header["implied"]["cautious"] = true;
  return header;
}

}  // namespace

Checkpoint::Checkpoint(const Comm& comm, fs::path path, bool restart, const Reporter& reporter)
    : comm_(comm), path_(std::move(path)), reporter_(reporter) {
  if (restart || path_.empty()) return;
  const std::vector<std::string> present = comm_.ask_root([&] {
    std::vector<std::string> names;
    for (const fs::path& name : {path_, previous()}) {
      if (fs::exists(name)) names.push_back(name);
    }
    return names;
  });
  for (const std::string& name : present) {
    try {
      found_.push_back({name, comm_.ask_root([&] { return read_header(name); })});
    } catch (const Error& error) {
      if (found_.empty()) note_damage(name, error.what(), name != present.back());
    }
  }
  require(saved<int>("/format_version").value_or(0) <= format_version,
          "{}: a later Tessera wrote this checkpoint; use that version", path_.string());
}

void Checkpoint::note_damage(const fs::path& path, const std::string& cause, bool has_other) {
  require(
      has_other,
      "{}: the checkpoint is damaged ({}); restore it from a copy, or start again with --restart",
      path.string(), cause);
  reporter_.say("Warning: {} is damaged, so the checkpoint before it is used", path.string());
}

void Checkpoint::check_identity(const Json& identity) const {
  const Json ours = Json::parse(to_text(identity));
  for (const Found& found : found_ | std::views::take(1)) {
    std::set<std::string> different;
    for (const Json& change : Json::diff(found.header["identity"], ours)) {
      const std::string pointer = change["path"];
      different.insert(pointer.substr(1, pointer.find('/', 1) - 1));
    }
    require(
        different.empty(),
        "{}: this checkpoint is from a run that differs in {}; choose another output, or discard "
        "it with --restart",
        found.path.string(), fmt::join(different, ", "));
  }
}

bool Checkpoint::load(std::vector<Stage>& stages) {
  for (const Found& found : found_) {
    try {
      for (Stage& stage : stages) load(found, stage);
      is_good_ = found.path == path_;
      return true;
    } catch (const Error& error) {
      note_damage(
          found.path, error.what(),
          &found != &found_.back() && found_.back().header["identity"] == found.header["identity"]);
    }
  }
  return false;
}

void Checkpoint::load(const Found& found, Stage& stage) const {
  Sampling& sampling = *stage.sampling;
  const Json saved = found.header["stages"].value(stage.name, Json{{"key", nullptr}});
  sampling.resume_at(saved["key"] == stage.key ? saved["counters"].get<Sampling::Counters>()
                                               : Sampling::Counters());
  if (saved["key"] != stage.key) return;

  const State fields = sampling.fields();
  comm_.agree([&] {
    const auto file = open_for_reading(found.path);
    for (const auto& [name, stack] : fields) {
      const auto dataset = file.getDataSet(stage.name + "/" + name);
      for (Index number = 0; number < std::ssize(stack); ++number) {
        Field& field = *stack[number];
        for (const Tile& tile : field.layout().tiles()) {
          const Size size = size_of(field.stored(tile.slot));
          field.set(tile, read_block(dataset, start_of(number, field, tile),
                                     {1, 1, field.channels(), size.rows, size.cols})[0][0]);
        }
      }
    }
    if (!comm_.is_root()) return;
    for (const auto& [name, table] : sampling.tables()) {
      file.getDataSet(stage.name + "/" + name).read(*table);
      require(saved["checksums"][name] == checksum_of(*table), "{} fails its checksum", name);
    }
  });
  for (const auto& [name, stack] : fields) {
    require(saved["checksums"][name] == checksum_of(stack), "{} fails its checksum", name);
  }
}

void Checkpoint::save(const Json& identity, std::vector<Stage>& stages, bool is_final) {
  if (path_.empty()) return;
  Json header{{"format_version", format_version},
              {"identity", identity},
              {"implied", saved<Json>("/implied").value_or(Json::object())}};
  State all;
  for (Stage& stage : stages) {
    Sampling& sampling = *stage.sampling;
    Json& entry = header["stages"][stage.name] = {{"key", stage.key},
                                                  {"layers", sampling.layout().layers()},
                                                  {"counters", sampling.counters()}};
    for (const auto& [name, table] : sampling.tables())
      entry["checksums"][name] = checksum_of(*table);
    for (const auto& [name, stack] : sampling.fields()) {
      entry["checksums"][name] = checksum_of(stack);
      all[stage.name + "/" + name] = stack;
    }
  }
  std::vector<SharedFile::Array> arrays;
  for (const auto& [name, stack] : all) arrays.push_back({name, shape_of(stack)});

  // The file before the last must go first, or the disk would have to hold three.
  if (is_good_) comm_.on_root([&] { fs::remove(previous()); });
  SharedFile file(comm_, path_, arrays);
  comm_.agree([&] {
    for (const auto& [name, stack] : all) write_stack(file, name, stack);
  });
  file.finish([&](HighFive::File& whole) {
    for (Stage& stage : stages) {
      for (const auto& [name, table] : stage.sampling->tables())
        whole.createDataSet(stage.name + "/" + name, *table);
    }
    const std::string text = to_text(header);
    write_attributes(whole, {{"kind", "checkpoint"},
                             {"format_version", format_version},
                             {"program_version", TESSERA_VERSION},
                             {"header", text},
                             {"header_checksum", tessera::checksum_of(text)}});
    if (is_good_) fs::rename(path_, previous());
  });
  const bool discarded_another = found_.empty() && !is_good_;
  if (is_final || discarded_another) comm_.on_root([&] { fs::remove(previous()); });
  is_good_ = true;
}

}  // namespace tessera
