#pragma once

#include <sys/file.h>

#include <boost/crc.hpp>
#include <cstdint>
#include <unordered_map>

#include <kiln/bench/output/json_file.hpp>
#include <kiln/bench/output/saving.hpp>
#include <kiln/bench/output/tuning_file.hpp>

namespace kiln::bench::detail {

inline constexpr JsonFormat tuning_format{"kiln-tuning", 1};

template <class Trial, class Visit>
void for_each_trial_field(Trial& trial, const Visit& visit) {
  visit("key", trial.key);
  visit("name", trial.name);
  visit("device", trial.device);
  visit("median", trial.median);
  visit("samples", trial.samples);
  visit("is_dropped", trial.is_dropped);
}

KILN_API std::string digest(std::string_view text) {
  constexpr std::uint64_t ones = ~std::uint64_t{0};
  boost::crc_optimal<64, 0x42f0'e1eb'a9ea'3693, ones, ones, true, true> crc;  // CRC-64/XZ
  crc.process_bytes(text.data(), text.size());
  return format_number(static_cast<std::uint64_t>(crc.checksum()), 16);
}

/// Whether the file holds at most white space, as after `touch` or `mktemp`.
inline bool is_blank(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  const auto text = read_file(path);
  return text && text->find_first_not_of(" \t\r\n") == std::string::npos;
}

KILN_API std::vector<StoredTrial> read_tuning_file(const std::string& path) {
  std::vector<StoredTrial> trials;
  if (::access(path.c_str(), F_OK) != 0 || is_blank(path)) return trials;
  tuning_format.read(path, [&](const JsonCursor& root) {
    for (const JsonCursor& cursor : root["trials"].items()) {
      StoredTrial& trial = trials.emplace_back();
      for_each_trial_field(trial, [&](const char* key, auto& value) { cursor[key].read(value); });
      cursor["parameters"].read(trial.parameters);
    }
  });
  return trials;
}

KILN_API void extend_tuning_file(const std::string& path, const std::vector<StoredTrial>& added) {
  const std::string folder = folder_holding(path);
  if (!make_folders(folder)) fail_to_write(path, errno);
  // Other processes may be adding trials too. Where folders cannot be locked, the last writer wins.
  const File lock = open_to_read(folder);
  ::flock(lock.descriptor(), LOCK_EX);

  std::vector<StoredTrial> trials = read_tuning_file(path);
  check_writable(path, "");
  trials.insert(trials.end(), added.begin(), added.end());
  std::unordered_map<std::string_view, const StoredTrial*> newest;
  for (const StoredTrial& trial : trials) newest[trial.key] = &trial;
  Json root = tuning_format.start();
  root["trials"] = Json::array();
  for (const StoredTrial& trial : trials) {
    if (newest[trial.key] != &trial) continue;
    Json& object = root["trials"].emplace_back();
    for_each_trial_field(trial, [&](const char* key, const auto& value) { object[key] = value; });
    object["parameters"] = json_of(trial.parameters);
  }
  write_whole(path, text_of(root) + "\n");
}

}  // namespace kiln::bench::detail
