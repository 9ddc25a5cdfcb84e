// Reads one bundle: a file, a section of a program, or bytes in memory.
#pragma once

#include <kiln/core/error.hpp>
#include <kiln/core/os/files.hpp>
#include <kiln/core/parse/elf.hpp>
#include <kiln/runtime/bundle/format.hpp>
#include <kiln/runtime/bundle/target.hpp>

namespace kiln::detail {

/// Each entry is checked whenever it is read, so even a file that changes is never misread. Any
/// thread may use a `Bundle`.
class Bundle : Immovable {
 public:
  /// The ELF section in which `kiln_add_bundle` embeds a bundle in a program or a shared library.
  static constexpr std::string_view section = ".kiln_bundle";

  [[gnu::cold]] explicit Bundle(const std::string& path)
      : name_(concat({"the bundle \"", real_path(path), "\""})), file_(open_to_read(path)) {
    if (!file_) fail<CompileError>({"cannot open ", name_, ": ", std::strerror(errno)});
    const struct stat status = file_.status();
    if (!S_ISREG(status.st_mode)) refuse({"is not a plain file"});
    size_ = static_cast<std::uint64_t>(status.st_size);
    if (size_ >= sizeof(Elf64_Ehdr) && read(0, SELFMAG) == ELFMAG) find_section();
    open();
  }

  [[gnu::cold]] Bundle(std::string bytes, SourceLocation where)
      : name_(concat({"the bundle from ", where})), size_(bytes.size()), bytes_(std::move(bytes)) {
    open();
  }

  const std::string& name() const { return name_; }
  const std::vector<std::string>& targets() const { return targets_; }

  /// The code for a device whose target is `own`.
  [[gnu::cold]] std::optional<BundleEntry> find(std::string_view own, const CodeKey& key) const {
    const std::uint64_t hash = checksum(key.text);
    auto row = std::partition_point(rows_.begin(), rows_.end(),
                                    [&](const IndexRow& each) { return each.key_hash < hash; });
    std::optional<BundleEntry> found;
    for (; row != rows_.end() && row->key_hash == hash; ++row) {
      if (!lacking_words(targets_[row->target], own).empty()) continue;
      BundleEntry each = entry(*row);
      if (each.key.text != key.text) continue;
      if (each.key.headers == key.headers) return each;
      // The headers are absent here. The include paths decide, unless that is ambiguous.
      if (!key.headers.empty() || each.key.folders != key.folders) continue;
      if (found && found->key.headers != each.key.headers) return std::nullopt;
      if (!found) found = std::move(each);
    }
    return found;
  }

  void for_each_entry(Callback<void(const BundleEntry&)> visit) const {
    for (const IndexRow& row : rows_) visit(entry(row));
  }

 private:
  [[noreturn]] void refuse(Pieces cause) const { fail<CompileError>({name_, " ", concat(cause)}); }

  [[noreturn]] void refuse_damaged(std::string_view part) const {
    refuse({"is damaged: ", part, ". Copy it again, or make it again with kiln bundle"});
  }

  void require_bytes(std::uint64_t offset, std::uint64_t count) const {
    if (count <= size_ && offset <= size_ - count) return;
    refuse({"is cut short: it has ", size_, " bytes, and needs ", offset + count,
            ". Copy it again, or make it again with kiln bundle"});
  }

  std::string read(std::uint64_t offset, std::uint64_t count) const {
    require_bytes(offset, count);
    if (!bytes_.empty()) return bytes_.substr(offset, count);
    std::optional<std::string> bytes = file_.read(start_ + offset, count);
    if (!bytes) refuse({"cannot be read any more: it was cut short, or its disk has failed"});
    return std::move(*bytes);
  }

  /// Narrows the file, which is a program, to its section with the bundle.
  void find_section() {
    std::optional<Elf64_Shdr> found;
    for_each_elf_section(
        [&](std::uint64_t offset, std::uint64_t count) { return read(offset, count); },
        [&](std::string_view name, const Elf64_Shdr& header) {
          if (name == section) found = header;
        });
    if (!found)
      refuse({"is a program with no section ", section, ". Build it with kiln_add_bundle"});
    require_bytes(found->sh_offset, found->sh_size);
    start_ = found->sh_offset;
    size_ = found->sh_size;
  }

  BundleHeader read_header() const {
    const std::string_view magic = bytes_of(BundleHeader::own_magic);
    if (size_ > 0 && !magic.starts_with(read(0, std::min<std::uint64_t>(size_, magic.size()))))
      refuse({"does not start as one that kiln bundle makes: it is damaged, or another file"});
    BundleHeader header;
    read_object(header, read(0, sizeof header));
    if (header.version != BundleHeader::own_version) {
      refuse({header.version > BundleHeader::own_version ? "is from a newer" : "is from an older",
              " kiln: its format is version ", header.version, ", and this program reads version ",
              BundleHeader::own_version, ". Make it again with the program's own kiln"});
    }
    if (header.checksum_of_magic != BundleHeader().checksum_of_magic)
      refuse_damaged("its header is wrong, or its maker had another C++ standard library");
    return header;
  }

  void open() {
    const BundleHeader header = read_header();
    const std::string index = read(sizeof header, header.index_bytes);
    const auto fields = unseal<2>(index);
    if (!fields || fields->back().size() % sizeof(IndexRow) != 0)
      refuse_damaged("its index fails its checksum");
    first_entry_ = sizeof header + header.index_bytes;
    require_bytes(first_entry_, header.entry_bytes);
    if (size_ != first_entry_ + header.entry_bytes) refuse_damaged("it goes on past its end");

    for (const std::string_view target : split_text(fields->front(), "\n"))
      targets_.emplace_back(target);
    rows_.resize(fields->back().size() / sizeof(IndexRow));
    std::ranges::copy(fields->back(), reinterpret_cast<char*>(rows_.data()));
    for (const IndexRow& row : rows_) {
      if (row.target >= targets_.size()) refuse_damaged("its index names no target");
    }
    // A small bundle is checked whole, so that damage shows now and not hours later.
    constexpr std::uint64_t quick_bytes = 4 << 20;
    if (size_ <= quick_bytes) for_each_entry([](const BundleEntry& /*entry*/) {});
  }

  BundleEntry entry(const IndexRow& row) const {
    const std::uint64_t offset = first_entry_ + row.offset;
    std::optional<BundleEntry> found = BundleEntry::decode(read(offset, row.bytes));
    if (!found || found->target != targets_[row.target])
      refuse_damaged(concat({"the entry at byte ", offset, " fails its checksum"}));
    return std::move(*found);
  }

  std::string name_;
  File file_{-1};
  std::uint64_t start_ = 0, size_ = 0, first_entry_ = 0;
  std::string bytes_;  ///< Empty if the bundle is in a file.
  std::vector<std::string> targets_;
  std::vector<IndexRow> rows_;
};

}  // namespace kiln::detail
