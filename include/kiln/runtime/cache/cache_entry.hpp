// A binary as the bytes of a cache file. The file holds its whole key, so its name is not trusted.
#pragma once

#include <boost/crc.hpp>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include <kiln/backend/compiler.hpp>
#include <kiln/core/text.hpp>

namespace kiln::detail {

/// The key, the image and the PTX follow it, and then a CRC-32 of all that came before.
struct EntryHeader {
  static constexpr std::uint64_t current_format = 0x3330'6e6c'696b;  // "kiln03"

  std::uint64_t format = current_format;
  std::uint64_t key_bytes = 0, image_bytes = 0, ptx_bytes = 0;
  Resources resources{};
  std::uint32_t padding = 0;  ///< So that every byte of an entry is set.
};

[[gnu::noinline]] inline std::uint32_t checksum(std::string_view bytes) {
  boost::crc_32_type crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return static_cast<std::uint32_t>(crc.checksum());
}

template <class T>
std::string_view bytes_of(const T& object) {
  return {reinterpret_cast<const char*>(&object), sizeof object};
}

inline std::string encode_entry(std::string_view key, const Binary& binary) {
  const EntryHeader header{.key_bytes = key.size(),
                           .image_bytes = binary.image.size(),
                           .ptx_bytes = binary.ptx.size(),
                           .resources = binary.resources};
  std::string bytes = concat({bytes_of(header), key, binary.image, binary.ptx});
  const std::uint32_t sum = checksum(bytes);
  return bytes += bytes_of(sum);
}

struct CacheEntry {
  std::string_view key;  ///< Part of the bytes that were decoded.
  Binary binary;
};

/// Nothing, if the bytes are damaged or come from another version.
inline std::optional<CacheEntry> decode_entry(std::string_view bytes) {
  EntryHeader header;
  if (bytes.size() < sizeof header + sizeof(std::uint32_t)) return std::nullopt;
  std::memcpy(&header, bytes.data(), sizeof header);
  std::string_view body = bytes.substr(0, bytes.size() - sizeof(std::uint32_t));
  const std::uint32_t sum = checksum(body);
  if (header.format != EntryHeader::current_format || !bytes.ends_with(bytes_of(sum)))
    return std::nullopt;

  body.remove_prefix(sizeof header);
  const std::string_view key = body.substr(0, header.key_bytes);
  const std::string_view image = body.substr(key.size(), header.image_bytes);
  const std::string_view ptx = body.substr(key.size() + image.size());
  if (key.size() != header.key_bytes || image.size() != header.image_bytes ||
      ptx.size() != header.ptx_bytes)
    return std::nullopt;
  return CacheEntry{key, {std::string(image), std::string(ptx), header.resources}};
}

}  // namespace kiln::detail
