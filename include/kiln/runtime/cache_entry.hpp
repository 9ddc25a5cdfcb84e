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
  static constexpr std::uint64_t current_format = 0x3230'6e6c'696b;  // "kiln02"

  std::uint64_t format = current_format;
  std::uint64_t key_bytes = 0, image_bytes = 0, ptx_bytes = 0;
  Resources resources{};
};

inline std::uint32_t checksum(std::string_view bytes) {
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

/// Nothing, if the bytes are damaged or belong to another key.
inline std::optional<Binary> decode_entry(std::string_view bytes, std::string_view key) {
  EntryHeader header;
  if (bytes.size() < sizeof header + sizeof(std::uint32_t)) return std::nullopt;
  std::memcpy(&header, bytes.data(), sizeof header);
  std::string_view body = bytes.substr(0, bytes.size() - sizeof(std::uint32_t));
  const std::uint32_t sum = checksum(body);
  if (header.format != EntryHeader::current_format || !bytes.ends_with(bytes_of(sum)))
    return std::nullopt;

  body.remove_prefix(sizeof header);
  if (header.key_bytes != key.size() || !body.starts_with(key)) return std::nullopt;
  body.remove_prefix(key.size());
  if (header.image_bytes > body.size() || header.ptx_bytes != body.size() - header.image_bytes)
    return std::nullopt;
  return Binary{std::string(body.substr(0, header.image_bytes)),
                std::string(body.substr(header.image_bytes)), header.resources};
}

}  // namespace kiln::detail
