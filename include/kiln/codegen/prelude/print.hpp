// `print` is `printf`, with text of its own where that differs from `std::format`.
#pragma once

#include <kiln/codegen/prelude/arithmetic.hpp>
#include <kiln/core/abi/device_abi.hpp>

namespace kiln::detail::snippets {

inline constexpr Snippet print_ring_snippet{"print_ring", print_ring_source, ""};

// CUDA's `printf` overwrites old output without a word, and its buffer cannot grow once it has been
// used. So a GPU prints to kiln's own ring, which `kiln_prints` is set to when kiln loads the
// kernel. Code that another program loads or links gets `printf`.
inline constexpr Snippet printf_snippet{"printf",
                                        R"(
#ifdef kiln_is_exported
#define kiln_print printf
#else
extern "C" { __device__ kiln_PrintRing kiln_prints; }
struct kiln_Printed {
  unsigned long long bits;
  const char* text = nullptr;
  __device__ kiln_Printed(const char* value) : text(value) {}
  __device__ kiln_Printed(double value) { memcpy(&bits, &value, 8); }
  template <class Integer> __device__ kiln_Printed(Integer value, decltype(value % 1) = 0) : bits(value) {}
};
__noinline__ __device__ inline void kiln_write_record(const kiln_Printed* items, int count) {
  const kiln_PrintRing ring = kiln_prints;
  volatile kiln_PrintRing::Status& status = *ring.status;
  volatile unsigned long long* words = ring.words;
  unsigned long long size = 1 + count;
#pragma unroll 1
  for (int k = 0; k < count; ++k)
    for (int n = 0; items[k].text != nullptr && items[k].text[n] != 0;) size += ++n % 8 == 0;
  const unsigned long long end = atomicAdd(&ring.counters->admitted, size) + size;
  if (end > status.read + ring.capacity) {
    atomicAdd(&ring.counters->admitted, -size);
    status.has_lost = 1;
    return;
  }
  const unsigned long long first = atomicAdd(&ring.counters->written, size) % ring.capacity;
  unsigned long long at = first;
#pragma unroll 1
  for (int k = 0; k < count; ++k) {
    const char* text = items[k].text;
    do {
      unsigned long long word = text == nullptr ? items[k].bits : 0;
#pragma unroll 1
      for (int n = 0; n < 8 && text != nullptr; ++n) {
        word |= (unsigned long long)(unsigned char)*text << 8 * n;
        text = *text == 0 ? nullptr : text + 1;
      }
      at = at + 1 == ring.capacity ? 0 : at + 1;
      words[at] = word;
    } while (text != nullptr);
  }
  __threadfence_system();
  words[first] = size;
}
template <class... Values> __device__ inline void kiln_print(const char* format, Values... values) {
  if (kiln_prints.words == nullptr) return void(printf(format, values...));
  const kiln_Printed items[] = {format, values...};
  kiln_write_record(items, 1 + sizeof...(Values));
}
#endif
)",
                                        R"(
extern "C" int fflush(void*);
template <class... Values> inline void kiln_print(const char* format, Values... values) {
  __builtin_printf(format, values...);
  fflush(nullptr);
}
)",
                                        {&print_ring_snippet}};

// Zeros go between the `head`, which is a sign and a prefix, and the digits, up to `Width`. In
// octal, the prefix is one more digit.
inline constexpr Snippet number_text_snippet{"number_text",
                                             R"(
template <int Width, bool IsUpper> struct kiln_Text {
  char letters[Width + 136];
  int size = 0;
  __device__ void put(char letter) { letters[size++] = IsUpper && letter >= 'a' ? letter - 32 : letter, letters[size] = 0; }
  __device__ void put(const char* text) { while (*text != 0) put(*text++); }
  template <class T> __device__ void put(T value, int base, int count) {
    for (int k = 0; k < count; ++k) put('0');
    for (int k = 1; value != 0; ++k, value /= base) letters[size - k] = value % base + (value % base < 10 ? '0' : IsUpper ? 'A' - 10 : 'a' - 10);
  }
  __device__ void pad(int rest) { while (size + rest < Width) put('0'); }
};
template <class T> __device__ inline int kiln_count_digits(T value, int base) {
  int count = 1;
  while ((value /= base) != 0) ++count;
  return count;
}
template <int Width, bool IsUpper, class T> __device__ inline kiln_Text<Width, IsUpper> kiln_integer_text(T number, const char* head, int base, bool has_prefix) {
  kiln_Text<Width, IsUpper> text;
  typename kiln_Unsigned<sizeof(number + 0ull)>::Type value = number;
  if (base == 10 && number < 0) head = "-", value = 0 - value;
  const int count = kiln_count_digits(value, base) + (has_prefix && base == 8 && value != 0);
  text.put(head), text.pad(count), text.put(value, base, count);
  return text;
}
template <int Width, bool IsUpper> __device__ inline kiln_Text<Width, IsUpper> kiln_hex_float_text(double value, const char* head, int count, bool has_point) {
  kiln_Text<Width, IsUpper> text;
  const auto bits = kiln_bit_cast<unsigned long long>(value);
  const int biased = bits >> 52 & 0x7ff, power = value == 0 ? 0 : biased + (biased == 0) - 1023;
  unsigned long long digits = (bits << 12 >> 12) | (unsigned long long)(biased != 0) << 52;
  text.put(bits >> 63 ? "-" : head);
  if (biased == 0x7ff) return text.put(value != value ? "nan" : "inf"), text;
  if (count < 0) for (count = 0; digits << 12 << 4 * count != 0;) ++count;
  if (const int cut = 52 - 4 * count; cut > 0) digits += (1ull << (cut - 1)) - 1 + (digits >> cut & 1);  // To even.
  const int size = power < 0 ? -power : power, length = kiln_count_digits(size, 10);
  has_point |= count > 0;
  text.pad(3 + has_point + count + length), text.put(digits >> 52, 16, 1);
  if (has_point) text.put('.');
  for (int k = 1; k <= count; ++k) text.put(k > 13 ? 0 : digits >> (52 - 4 * k) & 15, 16, 1);
  text.put(power < 0 ? "p-" : "p+"), text.put(size, 10, length);
  return text;
}
)",
                                             {},
                                             {&bit_cast_snippet, &unsigned_snippet}};

}  // namespace kiln::detail::snippets
