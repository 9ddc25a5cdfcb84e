// The sections of a 64-bit ELF file, such as a program or a cubin.
#pragma once

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include <kiln/core/callback.hpp>

namespace kiln::detail {

using SectionVisitor = Callback<void(std::string_view name, const Elf64_Shdr&)>;

/// `read` gives the file's bytes at an offset, so a large program need not be in memory.
inline void for_each_elf_section(
    Callback<std::string(std::uint64_t offset, std::uint64_t count)> read, SectionVisitor visit) {
  const auto read_into = [&](auto object, std::uint64_t offset) {
    read(offset, sizeof object).copy(reinterpret_cast<char*>(&object), sizeof object);
    return object;
  };
  const Elf64_Ehdr file = read_into(Elf64_Ehdr{}, 0);
  if (file.e_shnum == 0) return;
  const auto section = [&](std::uint64_t index) {
    return read_into(Elf64_Shdr{}, file.e_shoff + index * file.e_shentsize);
  };
  const Elf64_Shdr name_table = section(file.e_shstrndx);
  const std::string names = read(name_table.sh_offset, name_table.sh_size);
  for (std::uint64_t index = 0; index < file.e_shnum; ++index) {
    const Elf64_Shdr header = section(index);
    visit(&names[std::min<std::size_t>(header.sh_name, names.size())], header);
  }
}

}  // namespace kiln::detail
