// Reads the debug records of a cubin, through readelf.
#pragma once

#include <algorithm>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/programs.hpp"
#include "support/testing.hpp"

namespace testing {

class Dwarf {
 public:
  struct Record {
    int depth = 0;
    unsigned long offset = 0;
    std::string tag;
    std::map<std::string, std::string> attributes{};

    std::string operator[](const std::string& name) const {
      return attributes.contains(name) ? attributes.at(name) : "";
    }
  };

  explicit Dwarf(const kiln::CompiledKernel& compiled) {
    const TemporaryFolder folder;
    const std::string path = folder.write("kernel.cubin", as_text(compiled.cubin()));
    std::istringstream lines(
        run_command({"readelf", "--debug-dump=info", path}, {"LC_ALL=C"}).output);
    for (std::string line; std::getline(lines, line);) {
      if (contains(line, "(DW_TAG_")) {
        records_.push_back({std::stoi(between(line, "<", ">")),
                            std::stoul(between(line, "><", ">"), nullptr, 16),
                            between(line, "(DW_TAG_", ")")});
      } else if (contains(line, " DW_AT_") && !records_.empty()) {
        records_.back().attributes[between(line, " DW_AT_", " :")] =
            line.substr(line.find(": ") + 2);
      }
    }
  }

  const Record& find(const std::string& tag, const std::string& name = "") const {
    for (const Record& record : records_) {
      if (record.tag == tag && (name.empty() || record["name"] == name)) return record;
    }
    throw std::runtime_error("the cubin describes no " + tag + " " + name);
  }

  /// All records below `parent` that have this tag.
  std::vector<Record> inside(const Record& parent, const std::string& tag) const {
    std::vector<Record> found;
    for (const Record* record = &parent + 1;
         record != records_.data() + records_.size() && record->depth > parent.depth; ++record) {
      if (record->tag == tag) found.push_back(*record);
    }
    return found;
  }

  /// As in "signed 32", "float 64*" or "{real at 0: float 32, imag at 4: float 32} of 8".
  std::string type_of(const Record& record) const {
    if (record["type"].empty()) return "void";
    const unsigned long offset = std::stoul(between(record["type"], "<", ">"), nullptr, 16);
    const Record& type = *std::find_if(records_.begin(), records_.end(),
                                       [&](const Record& other) { return other.offset == offset; });
    if (type.tag == "base_type")
      return between(type["encoding"], "(", " )") + " " +
             std::to_string(8 * std::stoi(type["byte_size"]));
    if (type.tag == "unspecified_type") return type["name"];
    if (type.tag == "pointer_type") return type_of(type) + "*";
    if (type.tag == "array_type")
      return type_of(type) + "[" + inside(type, "subrange_type").at(0)["count"] + "]";
    if (type.tag != "structure_type") return type_of(type);
    std::string members;
    for (const Record& member : inside(type, "member")) {
      members += (members.empty() ? "" : ", ") + member["name"] + " at " +
                 between(member["data_member_location"], "uconst: ", ")") + ": " + type_of(member);
    }
    return "{" + members + "} of " + type["byte_size"];
  }

 private:
  /// From the end of `start` to the first of the letters in `stops`.
  static std::string between(const std::string& text, const std::string& start, const char* stops) {
    const std::size_t first = text.find(start) + start.size();
    return text.substr(first, text.find_first_of(stops, first) - first);
  }

  std::vector<Record> records_;
};

}  // namespace testing
