#include "dlpack.hpp"

namespace aotc::python {

nb::object helper(const char* module, const char* name) {
  return nb::module_::import_((std::string("aotc_runtime.") + module).c_str()).attr(name);
}

void raise(const Status& status) {
  const nb::object type = helper("_errors", "Error");
  PyErr_SetObject(type.ptr(), type(status.message(), int(status.code())).ptr());
  throw nb::python_error();
}

int64_t to_integer(nb::handle value) {
  int64_t number = 0;
  if (PyBool_Check(value.ptr()) || !PyIndex_Check(value.ptr()) || !nb::try_cast(value, number))
    raise(Code::invalid_argument,
          std::string("expected a whole number of up to 64 bits, got ") + nb::repr(value).c_str());
  return number;
}

std::vector<int64_t> to_integers(nb::handle values) {
  auto is_sequence = [](nb::handle value) { return PySequence_Check(value.ptr()) && !PyUnicode_Check(value.ptr()); };
  if (!is_sequence(values)) return {to_integer(values)};
  if (nb::len(values) == 1 && is_sequence(nb::object(values[0]))) return to_integers(nb::object(values[0]));
  std::vector<int64_t> numbers;
  for (nb::handle value : values) numbers.push_back(to_integer(value));
  return numbers;
}

nb::tuple to_tuple(Dims values) {
  nb::list items;
  for (int64_t value : values) items.append(value);
  return nb::tuple(items);
}

}  // namespace aotc::python

NB_MODULE(_core, module) {
  using namespace aotc::python;
  nb::set_leak_warnings(false);  // tensors in globals outlive the module, and that is fine
  module.attr("FORMAT_VERSION") = aotc::tables::kFormatVersion;
  bind_dtypes(module);
  bind_tensors(module);
  bind_textures(module);
  bind_graphs(module);
  bind_devices(module);
  bind_dlpack(module);
  bind_launcher(module);
}
