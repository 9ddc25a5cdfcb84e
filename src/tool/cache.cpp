// `kiln cache`: what is kept on disk.
#include <algorithm>
#include <ctime>
#include <string>
#include <vector>

#include <kiln/bench/output/terminal.hpp>
#include <kiln/bench/output/tuning_file.hpp>
#include <kiln/runtime/cache/disk_cache.hpp>

#include "commands.hpp"

namespace kiln::tool {
namespace {

using namespace bench::detail;

struct CachedFile {
  std::string path;
  double bytes;
  std::time_t used_at;
};

/// The most recently used first.
std::vector<CachedFile> files_in(const std::string& folder, std::string_view extension) {
  if (::access(folder.c_str(), R_OK | X_OK) != 0 && errno != ENOENT)
    fail<Error>({"cannot read the folder \"", folder, "\": ", std::strerror(errno)});
  std::vector<CachedFile> files;
  for_each_path(folder, [&](const std::string& path, const struct stat& status) {
    if (S_ISREG(status.st_mode) && path.ends_with(extension))
      files.push_back({path, static_cast<double>(status.st_size), status.st_mtime});
  });
  std::ranges::sort(files, std::greater{}, &CachedFile::used_at);
  return files;
}

std::string total_text(const std::vector<CachedFile>& files, std::string_view noun) {
  double bytes = 0;
  for (const CachedFile& file : files) bytes += file.bytes;
  return concat({counted(files.size(), noun), " (", size_text(bytes), ")"});
}

std::string date_text(std::time_t time) {
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%F %R", std::localtime(&time))};
}

/// The word that follows `mark`, or nothing. It skips the attributes and the comment that may stand
/// before a kernel's name.
std::string word_after(std::string_view text, std::string_view mark) {
  const std::size_t found = text.find(mark);
  if (found == std::string_view::npos) return "";
  text.remove_prefix(found + mark.size());
  if (text.starts_with("__")) return word_after(text, ") ");
  if (text.starts_with("/*")) return word_after(text, "*/ ");
  return std::string(text.substr(0, text.find_first_of("( \n")));
}

/// The name of a cached kernel, and the device that it is for.
std::pair<std::string, std::string> describe_kernel(const std::string& path) {
  const std::string bytes = read_file(path).value_or("");
  const auto entry = decode_entry(bytes);
  if (!entry) return {"(damaged, or from another version)", ""};
  const std::string arch = word_after(entry->key, "--gpu-architecture=");
  return {word_after(entry->key, "extern \"C\" __global__ void "), arch.empty() ? "CPU" : arch};
}

std::pair<std::string, std::string> describe_tuning(const std::string& path) {
  try {
    const std::vector<StoredTrial> trials = read_tuning_file(path);
    if (trials.empty()) return {"no candidates", ""};
    return {joined(trials.front().name, concat({"(", counted(trials.size(), "candidate"), ")"})),
            trials.front().device};
  } catch (const Error& error) {
    return {error.what(), ""};
  }
}

void list(const std::vector<CachedFile>& kernels, const std::vector<CachedFile>& tunings) {
  Table table({{"kind"}, {"used"}, {"size", Table::right}, {"device"}, {"name"}});
  const auto add = [&](const char* kind, const std::vector<CachedFile>& files, auto describe) {
    for (const CachedFile& file : files) {
      const auto [name, device] = describe(file.path);
      table.add({kind, date_text(file.used_at), size_text(file.bytes), device, name});
    }
  };
  add("kernel", kernels, describe_kernel);
  add("tuning", tunings, describe_tuning);
  if (!kernels.empty() || !tunings.empty()) print(table.text());
}

void remove_all(const std::vector<CachedFile>& files, std::string_view noun) {
  for (const CachedFile& file : files) {
    if (::unlink(file.path.c_str()) != 0 && errno != ENOENT)
      fail<Error>({"cannot remove \"", file.path, "\": ", std::strerror(errno)});
  }
  print(concat({"Removed ", total_text(files, noun), ".\n"}));
}

}  // namespace

int cache(const CommandLine& line) {
  const std::string& action = line.operands[0];
  if (action != "list" && action != "size" && action != "clear")
    fail<UsageError>({"cache takes one of list, size and clear, not \"", action, "\""});
  const std::string folder = settings::cache_folder();
  if (folder.empty()) fail<Error>({"there is no cache, since HOME is not set. Set KILN_CACHE_DIR"});
  const std::vector<CachedFile> kernels = files_in(folder, DiskCache::extension);
  const std::vector<CachedFile> tunings = files_in(tuning_folder(folder), tuning_extension);

  if (action == "clear") {
    remove_all(kernels, "kernel");
    for_each_path(folder, [](const std::string& path, const struct stat& /*status*/) {
      if (DiskCache::is_partial(path)) ::unlink(path.c_str());
    });
    if (line.has("tuning")) {
      remove_all(tunings, "tuning file");
    } else if (!tunings.empty()) {
      print(
          concat({"Kept ", total_text(tunings, "tuning file"), ". --tuning removes those too.\n"}));
    }
    return 0;
  }
  if (action == "list") list(kernels, tunings);
  print(concat({folder, ": ", total_text(kernels, "kernel"), " under a limit of ",
                size_text(static_cast<double>(settings::cache_bytes())), ", and ",
                total_text(tunings, "tuning file"), "\n"}));
  return 0;
}

}  // namespace kiln::tool
