// The bytes of a bundle: a header, an index, and an entry for each compiled kernel. The index and
// the entries are sealed one by one, so a program reads only those that it launches.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include <kiln/backend/backend.hpp>
#include <kiln/runtime/cache/sealed.hpp>

namespace kiln::detail {

/// What a binary was compiled from. It does not name the compiler, which may be absent.
struct CodeKey {
  std::string text;        ///< The options, the linked inputs and the source.
  std::string headers{};   ///< The name and checksum of each header that linked code includes.
  std::string folders{};   ///< The include paths. They are compared if the headers are absent.
  std::string instance{};  ///< Keeps modules apart that have the same code. It is not stored.
};

/// The modes as part of a key. It leaves out `verify`, which changes no code.
inline std::string options_text(const Modes& modes) {
  const auto& [debug, lineinfo, checks, bounds, sanitize, verify, on_cpu, as_loops, host_fuses,
               is_exported, optimize, fast_math, fma, max_threads, min_blocks, max_registers,
               max_cluster_blocks, shared_carveout, arch_suffix] = modes;
  std::string text = concat({debug, lineinfo, checks, bounds, sanitize, on_cpu, as_loops,
                             host_fuses, is_exported, optimize, fast_math, fma});
  for (const int number : {max_threads, min_blocks, max_registers, max_cluster_blocks,
                           shared_carveout.value_or(-1), int{arch_suffix}})
    append(text, {" ", number});
  return text + "\n";
}

struct BundleEntry {
  std::string target;
  std::string kernel;  ///< Its name, or where it is defined. Only lists show it.
  CodeKey key;
  Binary binary;  ///< Its PTX is not stored.

  std::string encode() const {
    return seal({target, kernel, key.text, key.headers, key.folders, binary.image,
                 bytes_of(binary.resources)});
  }

  static std::optional<BundleEntry> decode(std::string_view bytes) {
    const auto fields = unseal<7>(bytes);
    if (!fields) return std::nullopt;
    const auto field = [&](std::size_t k) { return std::string((*fields)[k]); };
    BundleEntry entry{field(0), field(1), {field(2), field(3), field(4)}, {field(5), {}, {}}};
    if (!read_object(entry.binary.resources, fields->back())) return std::nullopt;
    return entry;
  }
};

/// The first two members stay as they are in every version.
struct BundleHeader {
  static constexpr std::array<char, 12> own_magic{"kiln-bundle"};
  static constexpr std::uint32_t own_version = 1;

  std::array<char, 12> magic = own_magic;
  std::uint32_t version = own_version;
  std::uint64_t checksum_of_magic = checksum(bytes_of(own_magic));  ///< Detects another hash.
  std::uint64_t index_bytes = 0, entry_bytes = 0;
};

/// The index has two fields: the targets, each on a line, and these rows in order of their hashes.
struct IndexRow {
  std::uint64_t key_hash;
  std::uint64_t target;         ///< An index into the targets.
  std::uint64_t offset, bytes;  ///< Of the entry, counted from the end of the index.
};

/// How the index, and the folder of `kiln bundle`, list the targets.
inline std::string target_lines(const std::vector<std::string>& targets) {
  std::string lines;
  for (const std::string& target : targets) append(lines, {target, "\n"});
  return lines;
}

/// A processor that can run several of the targets gets the entry that comes first.
inline std::string encode_bundle(const std::vector<std::string>& targets,
                                 const std::vector<BundleEntry>& entries) {
  std::string body;
  std::vector<IndexRow> rows;
  for (const BundleEntry& entry : entries) {
    const std::string bytes = entry.encode();
    const auto target = std::ranges::find(targets, entry.target) - targets.begin();
    rows.push_back(
        {checksum(entry.key.text), static_cast<std::uint64_t>(target), body.size(), bytes.size()});
    body += bytes;
  }
  std::ranges::sort(rows, {},
                    [](const IndexRow& row) { return std::pair(row.key_hash, row.offset); });
  const std::string index =
      seal({target_lines(targets),
            {reinterpret_cast<const char*>(rows.data()), rows.size() * sizeof(IndexRow)}});
  return concat({bytes_of(BundleHeader{.index_bytes = index.size(), .entry_bytes = body.size()}),
                 index, body});
}

}  // namespace kiln::detail
