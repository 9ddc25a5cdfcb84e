// All that a recorded program says, but for the values of its host numbers. Two runs of a lambda
// with equal fingerprints can share a kernel.
//
// Each struct is taken apart by a structured binding, so a new member cannot be forgotten.
#pragma once

#include <cstring>
#include <string>
#include <vector>

#include <kiln/ast/tree.hpp>
#include <kiln/core/cache.hpp>

namespace kiln::detail {

/// Writes the members of structs one after another, or unless it `Writes`, only counts their bytes.
template <bool Writes>
class MemberWriter {
 public:
  explicit MemberWriter(char* to = nullptr) : to_(to) {}

  template <class... Parts>
  void add(const Parts&... parts) {
    (add_one(parts), ...);
  }

  std::size_t size() const { return size_; }

 private:
  void add_bytes(const void* from, std::size_t count) {
    if constexpr (Writes) std::memcpy(to_ + size_, from, count);
    size_ += count;
  }

  template <class T>
    requires std::is_scalar_v<T>
  void add_one(T value) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a pointer stands for what it points to.
    add_bytes(&value, sizeof(T));
  }

  template <class T>
  void add_one(const std::vector<T>& items) {
    add(items.size());
    for (const T& item : items) add(item);
  }

  template <class T>
  void add_one(const std::optional<T>& value) {
    add(value.has_value());
    if (value) add(*value);
  }

  void add_one(const std::string& text) {
    add(text.size());
    if (!text.empty()) add_bytes(text.data(), text.size());
  }

  void add_one(SourceLocation where) { add(where.file, where.line); }
  void add_one(const Dim3& size) { add(size.x, size.y, size.z); }

  void add_one(const Attribute& attribute) {
    add(attribute.index());
    std::visit(
        [&]<class T>(const T& value) {
          if constexpr (std::is_same_v<T, Collective>) {
            add(value.left, value.width, value.is_plus);
          } else if constexpr (std::is_same_v<T, Fence> || std::is_same_v<T, AtomicOptions> ||
                               std::is_same_v<T, RegionInputs>) {
            const auto& [first, second] = value;
            add(first, second);
          } else if constexpr (!std::is_empty_v<T>) {
            const auto& [only] = value;
            add(only);
          }
        },
        attribute);
  }

  void add_one(const Node& node) {
    const auto& [op, is_host_number, effects, type, operands, attribute, where] = node;
    add(op, is_host_number, effects, type, operands, where);
    if (!is_host_number) add(attribute);
  }

#define KILN_ADD_MEMBERS(Struct, ...)  \
  void add_one(const Struct& whole) {  \
    const auto& [__VA_ARGS__] = whole; \
    add(__VA_ARGS__);                  \
  }
  KILN_ADD_MEMBERS(Variable, type, role, name, count, alignment, offset, is_from_end, most, least,
                   is_read_only, is_restrict, is_reference, is_const, released, released_at,
                   span_rank)
  KILN_ADD_MEMBERS(Statement, kind, target, value, stop, step, unroll, counting, where, body,
                   otherwise)
  KILN_ADD_MEMBERS(Parameter, first, rank, argument, box, is_stored_to, is_const, is_captured,
                   captured_at, promise)
  KILN_ADD_MEMBERS(ViewPromise, is_contiguous, is_aligned, is_constant)
  KILN_ADD_MEMBERS(decltype(Parameter::box), rows, columns)
  KILN_ADD_MEMBERS(Function, name, parameters, result, inlining, takes_errors, is_recursive,
                   stack_bytes, where, body)
  KILN_ADD_MEMBERS(Site, where, message, shows_values, raise)
  KILN_ADD_MEMBERS(InlineCode, spelling, name, cuda, cpu)
  KILN_ADD_MEMBERS(Program, nodes, variables, functions, sites, cluster, most_threads, blocks,
                   last_waits, failed_threads_go_on, waits_only_for_itself, links_code, inline_code,
                   hooks)
  KILN_ADD_MEMBERS(KernelOptions, name, arg_names, debug, lineinfo, checks, sanitize, optimize,
                   fast_math, fma, max_threads, min_blocks, max_registers, max_cluster_blocks,
                   shared_carveout, cluster, warps, stages, kind)
#undef KILN_ADD_MEMBERS

  /// What a hook holds cannot be compared.
  void add_one(const std::shared_ptr<const Hook>& /*hook*/) {}

  char* to_;
  std::size_t size_ = 0;
};

class Fingerprint {
 public:
  [[gnu::flatten]] Fingerprint(const Program& program, const KernelOptions& options) {
    MemberWriter<false> counter;
    counter.add(program, options);
    bytes_.resize(counter.size());
    MemberWriter<true>(bytes_.data()).add(program, options);
    // Traces from one line seldom have the same size, and this spares a pass over the bytes.
    const SourceLocation where = program.kernel().where;
    hash_ = hash_parts(where.file, where.line, bytes_.size());
  }

  std::size_t hash() const { return hash_; }
  bool operator==(const Fingerprint&) const = default;

 private:
  std::string bytes_;
  std::size_t hash_;
};

}  // namespace kiln::detail
