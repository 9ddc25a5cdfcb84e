#pragma once

#include <algorithm>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include <kiln/ast/type.hpp>
#include <kiln/core/process_wide.hpp>
#include <kiln/core/text.hpp>

namespace kiln::detail {

/// Each entry's names are parts of its key, and nothing is ever removed.
struct InternedTypes {
  struct Entry {
    Type type;
    std::vector<Field> fields;
  };

  std::mutex mutex;
  std::unordered_map<std::string, Entry> entries;
};

KILN_API const Type& intern(const Type& description) {
  if (description.id != 0) return description;
  InternedTypes::Entry made{description, {description.fields.begin(), description.fields.end()}};
  Type& type = made.type;
  if (type.element != nullptr) type.element = &intern(*type.element);
  std::string key(type.name);
  for (const Field& field : made.fields) key += field.name;
  append(key, {"\n", static_cast<int>(type.kind), " ", type.size, " ", type.alignment, " ",
               type.element != nullptr ? type.element->id : 0});
  for (const int extent : type.shape) append(key, {" ", extent});
  for (Field& field : made.fields) {
    field.type = &intern(*field.type);
    append(key, {" ", field.name.size(), " ", field.type->id, " ", field.offset});
  }

  InternedTypes& all = process_wide<InternedTypes>();
  const std::lock_guard lock(all.mutex);
  auto& [text, entry] = *all.entries.try_emplace(std::move(key), std::move(made)).first;
  if (entry.type.id != 0) return entry.type;
  entry.type.id = types::last_constant_id + static_cast<std::uint32_t>(all.entries.size());
  entry.type.fields = entry.fields;
  const char* next = text.data();
  const auto keep = [&](std::string_view& name) {
    name = {next, name.size()};
    next += name.size();
  };
  keep(entry.type.name);
  for (Field& field : entry.fields) keep(field.name);
  return entry.type;
}

KILN_API const Type& pointer_to(const Type& element) {
  return intern({.kind = Type::Kind::pointer,
                 .size = sizeof(void*),
                 .alignment = alignof(void*),
                 .element = &element});
}

KILN_API const Type& array_type(const Type& element, std::size_t length, std::size_t alignment) {
  return intern({.kind = Type::Kind::array,
                 .size = length * element.size,
                 .alignment = std::max(alignment, element.alignment),
                 .element = &element});
}

KILN_API const Type& record_type(std::string_view name, std::initializer_list<Field> fields) {
  std::vector<Field> placed = fields;
  Type record{.kind = Type::Kind::record, .name = name, .fields = placed};
  for (Field& field : placed) {
    field.offset = round_up(record.size, field.type->alignment);
    record.size = field.offset + field.type->size;
    record.alignment = std::max(record.alignment, field.type->alignment);
  }
  record.size = round_up(record.size, record.alignment);
  return intern(record);
}

}  // namespace kiln::detail
