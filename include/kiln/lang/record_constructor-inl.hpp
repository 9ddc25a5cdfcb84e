#pragma once

#include <cstring>
#include <exception>
#include <string>

#include <kiln/lang/record_constructor.hpp>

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

/// Writes `value`, or for a type that is no built-in number something that follows from it.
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

KILN_API void check_constructor(const Type& record, Callback<void(char* bytes)> rebuild) {
  // Fields that rise, that are negative and fall, that are zero, and that are huge.
  for (const double scale : {1.0, -1.0, 0.0, 0x1p40 + 0x1p24 + 0x1p12 + 61}) {
    std::string sample(record.size, '\0');
    double value = 1.25;
    for_each_scalar(record, 0, [&](const Type& type, std::size_t offset) {
      write_sample(type, scale * ++value, &sample[offset]);
    });
    std::string made = sample;
    bool is_kept = true;
    try {
      rebuild(made.data());
    } catch (...) {
      is_kept = false;
    }
    for_each_scalar(record, 0, [&](const Type& type, std::size_t offset) {
      is_kept &= made.compare(offset, type.size, sample, offset, type.size) == 0;
    });
    if (is_kept) continue;
    fail<TraceError>(Trace::current().where(),
                     {record.name,
                      " has its own constructor for these arguments, which is host code, and a "
                      "kernel cannot run it. Assign the fields one by one, or give kiln::Methods<",
                      record.name, "> that constructor"});
  }
}

}  // namespace kiln::detail
