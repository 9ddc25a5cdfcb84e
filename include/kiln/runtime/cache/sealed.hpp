// How the disk cache and bundles store a list of fields: each after its length, and then a
// checksum.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace kiln::detail {

/// Boost's CRC is ten times slower, which a kernel's first launch would feel. Each standard
/// library has its own hash, so a program that is built with another one refuses these files.
inline std::uint64_t checksum(std::string_view bytes) {
  return std::hash<std::string_view>{}(bytes);
}

template <class T>
  requires std::is_trivially_copyable_v<T>
std::string_view bytes_of(const T& object) {
  return {reinterpret_cast<const char*>(&object), sizeof object};
}

/// The reverse of `bytes_of`. Returns false, and leaves `object`, if the sizes differ.
template <class T>
  requires std::is_trivially_copyable_v<T>
bool read_object(T& object, std::string_view bytes) {
  if (bytes.size() == sizeof object) std::memcpy(&object, bytes.data(), sizeof object);
  return bytes.size() == sizeof object;
}

inline std::string seal(std::initializer_list<std::string_view> fields) {
  std::string bytes;
  for (const std::string_view field : fields)
    bytes.append(bytes_of(std::uint64_t{field.size()})).append(field);
  return bytes.append(bytes_of(checksum(bytes)));
}

/// The fields, which point into `bytes`. Nothing, unless they are whole and there are `Count`.
template <std::size_t Count>
std::optional<std::array<std::string_view, Count>> unseal(std::string_view bytes) {
  constexpr std::size_t word = sizeof(std::uint64_t);
  std::string_view rest = bytes.substr(0, bytes.size() - word);
  if (bytes.size() < word || !bytes.ends_with(bytes_of(checksum(rest)))) return std::nullopt;
  std::array<std::string_view, Count> fields;
  for (std::string_view& field : fields) {
    std::uint64_t size = 0;
    if (!read_object(size, rest.substr(0, word)) || size > rest.size() - word) return std::nullopt;
    field = rest.substr(word, size);
    rest.remove_prefix(word + size);
  }
  return rest.empty() ? std::optional(fields) : std::nullopt;
}

}  // namespace kiln::detail
