#pragma once

#include "base/files.hpp"
#include "base/reporter.hpp"
#include "estimates/sampling.hpp"

namespace tessera {

/// One sampling of a job. A saved one is taken up only if it had the same key.
struct Stage {
  std::string name;
  Index key;
  std::unique_ptr<Sampling> sampling;
};

/// A job's newest checkpoint, and the one before it. Everything here is collective.
class Checkpoint {
 public:
  static constexpr int format_version = 3;

  /// Reads the headers of any that exist. Refuses if there are some and none can be read.
  Checkpoint(const Comm& comm, fs::path path, bool restart, const Reporter& reporter);

  /// What was saved under this JSON pointer, such as "/identity/tile".
  template <class T>
  std::optional<T> saved(const std::string& pointer) const {
    const Json::json_pointer where(pointer);
    if (found_.empty() || !found_.front().header.contains(where)) return std::nullopt;
    return found_.front().header[where].get<T>();
  }

  /// Refuses a checkpoint of another problem.
  void check_identity(const Json& identity) const;
  /// From the newest one that is whole. Returns false if there is none.
  bool load(std::vector<Stage>& stages);
  /// The old one is kept until the next. If `is_final`, only until this one is safe.
  void save(const Json& identity, std::vector<Stage>& stages, bool is_final);

 private:
  struct Found {
    fs::path path;
    Json header;
  };

  fs::path previous() const { return with_suffix(path_, ".previous"); }
  void load(const Found& found, Stage& stage) const;
  void note_damage(const fs::path& path, const std::string& cause, bool has_other);

  const Comm& comm_;
  fs::path path_;
  const Reporter& reporter_;
  std::vector<Found> found_;
  /// Whether the file at path_ is this job's, and whole, and so may become the previous one.
  bool is_good_ = false;
};

}  // namespace tessera
