#pragma once

#include <cstring>
#include <string>

#include <kiln/core/os/isolated.hpp>
#include <kiln/lang/values/record.hpp>

namespace kiln::detail {

/// Visits each number and pointer in a value that the user has listed, with its offset.
inline void for_each_scalar(const Type& type, std::size_t offset,
                            Callback<void(const Type&, std::size_t)> visit) {
  if (type.is_array()) {
    for (std::size_t k = 0; k < type.length(); ++k)
      for_each_scalar(*type.element, offset + k * type.element->size, visit);
  } else if (type.fields.empty()) {
    visit(type, offset);
  } else {
    for (const Field& field : type.fields) {
      if (!field.is_gap()) for_each_scalar(*field.type, offset + field.offset, visit);
    }
  }
}

/// Writes `value` as a `type`. A `bool` gets its lowest bit, and a pointer an address that it
/// picks.
inline void write_sample(const Type& type, double value, char* to) {
  // A constructor that reads through a pointer finds zeros.
  alignas(64) static const char zeros[1024]{};
  const auto whole = static_cast<std::int64_t>(value);
  const auto single = static_cast<float>(value);
  const std::uint64_t odd = whole & 1;
  const char* const address = zeros + 64 * (whole & 7);
  const void* from = type == types::f64   ? static_cast<const void*>(&value)
                     : type == types::f32 ? static_cast<const void*>(&single)
                     : type.is_bool()     ? static_cast<const void*>(&odd)
                     : type.is_pointer()  ? static_cast<const void*>(&address)
                                          : static_cast<const void*>(&whole);
  std::memcpy(to, from, std::min(type.size, sizeof whole));
}

/// Whether `rebuild` keeps the fields of many samples, which mix signs, sizes and orders.
inline bool keeps_fields(const Type& record, Rebuild rebuild) {
  constexpr double huge = 0x1p40 + 0x1p24 + 0x1p12 + 61;
  constexpr double values[] = {0,  1,   -1,  0.5,  2.25,  -3.25, 6,
                               12, 100, 255, 1000, -1000, huge,  -huge};
  std::uint32_t seed = 1;
  bool is_kept = true;
  for (int k = 0; k < 1024 && is_kept; ++k) {
    std::string sample(record.size, '\0');
    for_each_scalar(record, 0, [&](const Type& type, std::size_t offset) {
      seed = seed * 1664525 + 1013904223;
      write_sample(type, values[(seed >> 16) % std::size(values)], &sample[offset]);
    });
    std::string made = sample;
    rebuild(sample.data(), made.data());
    for_each_scalar(record, 0, [&](const Type& type, std::size_t offset) {
      is_kept &= made.compare(offset, type.size, sample, offset, type.size) == 0;
    });
  }
  return is_kept;
}

KILN_API void check_constructor(const Type& record, Rebuild rebuild) {
  if (holds_in_isolation([&] { return keeps_fields(record, rebuild); })) return;
  fail<TraceError>(Builder::current().where(),
                   {record.name,
                    " has its own constructor for these arguments, which is host code, and a "
                    "kernel cannot run it. Assign the fields one by one, construct it on the host, "
                    "or give kiln::Methods<",
                    record.name, "> that constructor"});
}

}  // namespace kiln::detail
