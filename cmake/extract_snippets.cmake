# Turns the ```cpp blocks of PAGE into the program OUTPUT, so that the tests run the manual.
#
# A block that holds main() or starts with "// At global scope" is placed as it is. The others go
# into one function, each in a scope inside the one before, so they see what earlier ones declared.
# If the page has its own main(), they run before it.
#
# If the next fenced block after main()'s is ```text, the program fails unless its standard output
# ends with those lines.
cmake_minimum_required(VERSION 3.24)
file(READ "${PAGE}" rest)
set(includes "#include <kiln/kiln.hpp>\n")
set(globals "")
set(statements "")
set(closers "")
while(TRUE)
  string(FIND "${rest}" "```cpp\n" start)
  if(start EQUAL -1)
    break()
  endif()
  math(EXPR start "${start} + 7")
  string(SUBSTRING "${rest}" ${start} -1 rest)
  string(FIND "${rest}" "```" length)
  string(SUBSTRING "${rest}" 0 ${length} block)

  string(REGEX MATCHALL "#include [^\n]*\n" found "${block}")
  string(REGEX REPLACE "#include [^\n]*\n" "" block "${block}")
  string(APPEND includes ${found})
  if(block MATCHES "int main\\(|^\n*// At global scope")
    string(APPEND globals "${block}")
  else()
    string(APPEND statements "{\n${block}")
    string(APPEND closers "}")
  endif()

  if(block MATCHES "int main\\(")
    math(EXPR length "${length} + 3")
    string(SUBSTRING "${rest}" ${length} -1 rest)
    string(FIND "${rest}" "```" next_fence)
    string(FIND "${rest}" "```text\n" start)
    if(start EQUAL next_fence AND NOT start EQUAL -1)
      math(EXPR start "${start} + 8")
      string(SUBSTRING "${rest}" ${start} -1 text)
      string(FIND "${text}" "```" length)
      string(SUBSTRING "${text}" 0 ${length} text)
      string(APPEND includes "#include \"${CMAKE_CURRENT_LIST_DIR}/../tests/docs/expected_output.hpp\"\n")
      string(PREPEND globals "const bool is_checked = testing::expect_output(R\"text(${text})text\");\n")
    endif()
  endif()
endwhile()

if(globals MATCHES "int main\\(")
  set(run "const bool have_run = [] {\n${statements}${closers}\nreturn true;\n}();\n")
else()
  set(run "int main() {\n${statements}${closers}\n}\n")
endif()
file(WRITE "${OUTPUT}" "${includes}using namespace kiln;\n${globals}\n${run}")
