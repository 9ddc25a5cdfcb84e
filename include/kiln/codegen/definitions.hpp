// Gathers the definitions that a kernel uses, each once and after those that it needs.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include <kiln/ast/tree.hpp>
#include <kiln/ast/type.hpp>
#include <kiln/codegen/identifiers.hpp>
#include <kiln/codegen/spellings.hpp>

namespace kiln::detail {

// Unlike a built-in array, this one can be assigned, passed and returned.
inline constexpr Snippet array_snippet{"array", R"(
template <class T, int N, int Alignment = alignof(T)> struct alignas(Alignment) kiln_Array {
  T items[N];
  __device__ __forceinline__ T& operator[](long long k) { return items[k]; }
  __device__ __forceinline__ const T& operator[](long long k) const { return items[k]; }
};
)"};

// NVRTC has neither <cstddef> nor __builtin_offsetof.
inline constexpr Snippet offsetof_snippet{
    "offsetof", "#define kiln_offsetof(T, field) __INTADDR__(&((T*)0)->field)\n",
    "#define kiln_offsetof __builtin_offsetof\n"};

class Prelude {
 public:
  void require(const Snippet* snippet) {
    if (snippet == nullptr || std::exchange(is_included_[std::string(snippet->name)], 1) != 0)
      return;
    for (const Snippet* needed : snippet->needs) require(needed);
    add(cuda_, snippet->cuda);
    add(cpu_, snippet->for_cpu());
  }

  void require(const InlineCode& code) {
    const Snippet snippet{{code.name}, {code.cuda}, {code.cpu}};
    if (!code.name.empty()) require(&snippet);
  }

  /// The type as it stands before a name.
  std::string type_name(const Type& type) {
    if (type.is_pointer()) return concat({type_name(*type.element), "*"});
    if (type.is_array()) return array_name(type);
    if (type.is_record()) return record_name(type);
    require(definition_of(type));
    return std::string(type.name);
  }

  /// What follows a value to pick one of its fields.
  std::string selector(const Type& type, std::size_t field) {
    if (type.is_array()) return concat({"[", field, "]"});
    if (!type.is_record()) return concat({".", type.fields[field].name});
    return concat({".", field_name(type, field)});
  }

  const std::string& cuda() const { return cuda_; }
  const std::string& cpu() const { return cpu_; }

  bool checks_are_macros = false;  ///< As in cpu/loops.hpp, for threads that run as loops.

 private:
  /// Snippets are raw strings, most of which start with a line break.
  static void add(std::string& prelude, std::string_view text) {
    if (text.starts_with('\n')) text.remove_prefix(1);
    if (!text.empty()) append(prelude, {text, "\n"});
  }

  std::string array_name(const Type& type) {
    require(&array_snippet);
    const bool is_overaligned = type.alignment > type.element->alignment;
    return concat({"kiln_Array<", type_name(*type.element), ", ", type.length(),
                   is_overaligned ? concat({", ", type.alignment}) : "", ">"});
  }

  /// A namespace keeps users' type names apart from CUDA's names and from those of variables.
  std::string record_name(const Type& type) {
    if (record_names_.size() <= type.id) record_names_.resize(type.id + 1);
    if (record_names_[type.id].empty()) {
      const std::string own_name = records_.unique(identifier(type.name));
      record_names_[type.id] = concat({"host::", own_name});
      define(type, own_name);
    }
    return record_names_[type.id];
  }

  /// The compiler checks that it lays the record out as the host's compiler did.
  void define(const Type& record, const std::string& name) {
    std::string fields, offsets;
    std::size_t end = 0, alignment = 1;
    for (std::size_t k = 0; k < record.fields.size(); ++k) {
      const Field& field = record.fields[k];
      const std::size_t needed = alignment_for(field, end, record);
      append(fields, {"  ", aligned(needed, field.type->alignment), type_name(*field.type), " ",
                      field_name(record, k), ";\n"});
      append(offsets,
             {" && kiln_offsetof(", name, ", ", field_name(record, k), ") == ", field.offset});
      end = field.offset + field.type->size;
      alignment = std::max(alignment, needed);
    }
    require(&offsetof_snippet);
    const std::string text =
        concat({"namespace host {\nstruct ", aligned(record.alignment, alignment), name, " {\n",
                fields, "};\nstatic_assert(sizeof(", name, ") == ", record.size, offsets,
                ", \"the layout differs from the host's\");\n}\n"});
    add(cuda_, text);
    add(cpu_, text);
  }

  static std::string aligned(std::size_t wanted, std::size_t natural) {
    return wanted > natural ? concat({"alignas(", wanted, ") "}) : "";
  }

  /// A name that must change gets kiln's prefix and its position, so it meets no other.
  static std::string field_name(const Type& record, std::size_t field) {
    const std::string_view name = record.fields[field].name;
    const std::string safe = identifier(name);
    return safe == name ? safe : concat({"kiln_", safe, field});
  }

  std::unordered_map<std::string, int> is_included_;
  NameScope records_;
  std::vector<std::string> record_names_;  ///< By the id of the type.
  std::string cuda_, cpu_;
};

}  // namespace kiln::detail
