// The types of the tree.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <type_traits>

#include <kiln/core/config.hpp>
#include <kiln/core/geometry.hpp>

namespace kiln::detail {

struct Type;

/// In the tree every tile has three axes. One of a lower rank starts with extents of 1.
using TileShape = std::array<int, 3>;

struct Field {
  std::string_view name;
  const Type* type;
  std::size_t offset = 0;

  /// Bytes that no listed field covers. They are copied too, since an unlisted field may be there.
  constexpr bool is_gap() const { return name.empty(); }
};

/// Each type in a tree exists once, as a constant in `types` or as a result of `intern`. One whose
/// `id` is 0 is only a description, which `intern` takes.
struct Type {
  enum class Kind : std::uint8_t {
    nothing,
    boolean,
    signed_integer,
    unsigned_integer,
    floating,
    /// Of 128 bits. No pass takes one for an integer, since they all count in 64 bits.
    wide_integer,
    pointer,
    array,
    tile,    ///< A whole block holds it. tile/compiler/ replaces these before any pass runs.
    record,  ///< The printer defines it from `fields`.
    library  ///< The prelude defines it, with its operators and conversions.
  };

  std::uint32_t id = 0;
  Kind kind = Kind::nothing;
  std::string_view name{};  ///< As CUDA C++ spells it. Pointers and arrays have none.
  std::size_t size = 0;
  std::size_t alignment = 1;
  const Type* element = nullptr;    ///< Of a pointer, an array or a tile.
  std::span<const Field> fields{};  ///< Those of an array name its first elements.

  bool is_narrow_float = false;  ///< A library type whose conversions go through `float`.
  TileShape shape{};

  constexpr bool is_bool() const { return kind == Kind::boolean; }
  constexpr bool is_signed() const { return kind == Kind::signed_integer; }
  constexpr bool is_integer() const { return is_signed() || kind == Kind::unsigned_integer; }
  constexpr bool is_float() const { return kind == Kind::floating; }
  constexpr bool is_arithmetic() const { return is_bool() || is_integer() || is_float(); }
  constexpr bool is_half_float() const { return is_narrow_float && size == 2; }
  constexpr bool is_wide_integer() const { return kind == Kind::wide_integer; }
  constexpr bool is_scalar() const {
    return is_arithmetic() || is_half_float() || is_wide_integer();
  }
  constexpr bool is_pointer() const { return kind == Kind::pointer; }
  constexpr bool is_array() const { return kind == Kind::array; }
  constexpr bool is_tile() const { return kind == Kind::tile; }
  constexpr bool is_record() const { return kind == Kind::record; }
  constexpr std::size_t length() const { return size / element->size; }  ///< Of an array.
  constexpr int bits() const { return static_cast<int>(size) * 8; }

  /// By id, since each shared library has its own copy of the constants.
  friend constexpr bool operator==(const Type& a, const Type& b) { return a.id == b.id; }
};

/// The process's one type with this structure. It lasts as long as the process.
KILN_API const Type& intern(const Type& description);

KILN_API const Type& pointer_to(const Type& element);
/// With an `alignment` of 0, it has that of its elements.
KILN_API const Type& array_type(const Type& element, std::size_t length, std::size_t alignment = 0);
/// A struct with these fields, laid out as C++ would. Their own offsets are ignored.
KILN_API const Type& record_type(std::string_view name, std::initializer_list<Field> fields);

/// The least alignment that puts a field at its offset, after one that ends at `end`. 0 if none.
constexpr std::size_t alignment_for(const Field& field, std::size_t end, const Type& record) {
  for (std::size_t alignment = field.type->alignment; alignment <= record.alignment;
       alignment *= 2) {
    if (round_up(end, alignment) == field.offset) return alignment;
  }
  return 0;
}

namespace types {

inline constexpr Type nothing{1, Type::Kind::nothing, "void"};
inline constexpr Type boolean{2, Type::Kind::boolean, "bool", 1, 1};
inline constexpr Type i8{3, Type::Kind::signed_integer, "signed char", 1, 1};
inline constexpr Type i16{4, Type::Kind::signed_integer, "short", 2, 2};
inline constexpr Type i32{5, Type::Kind::signed_integer, "int", 4, 4};
inline constexpr Type i64{6, Type::Kind::signed_integer, "long long", 8, 8};
inline constexpr Type u8{7, Type::Kind::unsigned_integer, "unsigned char", 1, 1};
inline constexpr Type u16{8, Type::Kind::unsigned_integer, "unsigned short", 2, 2};
inline constexpr Type u32{9, Type::Kind::unsigned_integer, "unsigned", 4, 4};
inline constexpr Type u64{10, Type::Kind::unsigned_integer, "unsigned long long", 8, 8};
inline constexpr Type f32{11, Type::Kind::floating, "float", 4, 4};
inline constexpr Type f64{12, Type::Kind::floating, "double", 8, 8};

// The prelude defines these. codegen/spellings.hpp says where.
inline constexpr Field complex32_fields[] = {{"real", &f32, 0}, {"imag", &f32, 4}};
inline constexpr Field complex64_fields[] = {{"real", &f64, 0}, {"imag", &f64, 8}};
inline constexpr Field pair_fields[4][2] = {{{"first", &f32, 0}, {"second", &f32, 4}},
                                            {{"first", &f32, 0}, {"second", &i32, 4}},
                                            {{"first", &f64, 0}, {"second", &f64, 8}},
                                            {{"first", &f64, 0}, {"second", &i32, 8}}};
// clang-format off
inline constexpr Type f16       {13, Type::Kind::library, "kiln_Half",      2, 2, nullptr, {}, true};
inline constexpr Type bf16      {14, Type::Kind::library, "kiln_BFloat16",  2, 2, nullptr, {}, true};
inline constexpr Type e4m3      {15, Type::Kind::library, "kiln_Float8<3>", 1, 1, nullptr, {}, true};
inline constexpr Type e5m2      {16, Type::Kind::library, "kiln_Float8<2>", 1, 1, nullptr, {}, true};
inline constexpr Type e8m0      {17, Type::Kind::library, "kiln_Float8<0>", 1, 1, nullptr, {}, true};
inline constexpr Type complex32 {18, Type::Kind::library, "kiln_Complex<float>",       8,  4, nullptr, complex32_fields};
inline constexpr Type complex64 {19, Type::Kind::library, "kiln_Complex<double>",      16, 8, nullptr, complex64_fields};
inline constexpr Type f32_f32   {20, Type::Kind::library, "kiln_Pair<float, float>",   8,  4, nullptr, pair_fields[0]};
inline constexpr Type f32_i32   {21, Type::Kind::library, "kiln_Pair<float, int>",     8,  4, nullptr, pair_fields[1]};
inline constexpr Type f64_f64   {22, Type::Kind::library, "kiln_Pair<double, double>", 16, 8, nullptr, pair_fields[2]};
inline constexpr Type f64_i32   {23, Type::Kind::library, "kiln_Pair<double, int>",    16, 8, nullptr, pair_fields[3]};
inline constexpr Type vector128 {24, Type::Kind::library, "kiln_Word",       16,  16};
inline constexpr Type text      {25, Type::Kind::library, "const char*",     8,   8};
inline constexpr Type allocation{26, Type::Kind::library, "kiln_Allocation", 24,  8};
inline constexpr Type descriptor{27, Type::Kind::library, "kiln_Descriptor", 8,   8};
inline constexpr Type tensor_map{28, Type::Kind::library, "kiln_TensorMap",  192, 64};
// clang-format on
inline constexpr Type i128{29, Type::Kind::wide_integer, "kiln_Int128", 16, 16};
inline constexpr Type u128{30, Type::Kind::wide_integer, "kiln_UInt128", 16, 16};
inline constexpr std::uint32_t last_constant_id = u128.id;

/// `Type::is_signed` and `Type::is_integer` are false for 128 bits, which most passes leave alone.
constexpr bool is_signed_of_any_width(const Type& type) { return type.is_signed() || type == i128; }

constexpr const Type& integer(std::size_t size, bool is_signed) {
  if (size == 1) return is_signed ? i8 : u8;
  if (size == 2) return is_signed ? i16 : u16;
  if (size == 4) return is_signed ? i32 : u32;
  if (size == 16) return is_signed ? i128 : u128;
  return is_signed ? i64 : u64;
}

template <class T>
  requires std::is_arithmetic_v<T>
inline constexpr const Type& arithmetic =
    std::is_same_v<T, bool>     ? boolean
    : std::is_same_v<T, float>  ? f32
    : std::is_same_v<T, double> ? f64
                                : integer(sizeof(T), std::is_signed_v<T>);

/// C++'s integer promotion.
constexpr const Type& promoted(const Type& type) {
  return (type.is_integer() || type.is_bool()) && type.size < 4 ? i32 : type;
}

/// C++'s usual arithmetic conversions.
constexpr const Type& common(const Type& left, const Type& right) {
  const Type& a = promoted(left);
  const Type& b = promoted(right);
  if (a.is_float() != b.is_float()) return a.is_float() ? a : b;
  if ((a.is_half_float() && b.is_wide_integer()) || (a.is_wide_integer() && b.is_half_float()))
    return f32;
  if (a.is_half_float() != b.is_half_float()) return a.is_half_float() ? a : b;
  if (a.is_half_float()) return a == b ? a : f32;
  if (a.size != b.size) return a.size > b.size ? a : b;
  return is_signed_of_any_width(a) ? b : a;
}

/// Whether every value of the integer type `from` is a value of the integer type `to`.
constexpr bool holds_all(const Type& to, const Type& from) {
  if (!to.is_integer() || !from.is_integer()) return false;
  return from.is_signed() == to.is_signed() ? to.size >= from.size
                                            : to.is_signed() && to.size > from.size;
}

}  // namespace types

/// The 8-bit floats that tensor cores multiply. E8M0 is only for scales.
constexpr bool is_fp8(const Type& type) { return type == types::e4m3 || type == types::e5m2; }
}  // namespace kiln::detail
