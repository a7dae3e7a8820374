// The runtime's tables for one kernel, read from the records in aotc_runtime.tables.
#pragma once

#include <memory>

#include "binding.hpp"

namespace aotc::python {

class KernelTable {
 public:
  // `read_code` gives the checked bytes of a Program record.
  KernelTable(nb::handle name, nb::handle variants, tables::Target target, nb::handle read_code);

  tables::Kernel kernel{};

 private:
  template <class T, class Convert> Span<T> keep(nb::handle records, Convert convert);
  const char* keep_text(nb::handle text);
  Dims keep_dims(nb::handle dims);
  tables::Formula formula(nb::handle record);
  Span<char> keep_code(nb::handle record, nb::handle read_code);
  tables::Program program(nb::handle variant, tables::Target target, nb::handle read_code);
  tables::Program program(nb::handle record, nb::handle read_code);
  tables::Variant variant(nb::handle record, nb::handle read_code);

  tables::Target target_;  // only its code is read
  std::vector<std::shared_ptr<void>> kept_;
};

}  // namespace aotc::python
