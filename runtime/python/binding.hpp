// What the parts of the Python binding share. Conversions from and to numpy are in Python.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <aotc/aotc.hpp>

namespace aotc::python {

namespace nb = nanobind;
using namespace nb::literals;

// Raises aotc_runtime.Error.
[[noreturn]] void raise(const Status& status);
[[noreturn]] inline void raise(Code code, std::string message) { raise(Status(code, std::move(message))); }

inline void check(const Status& status) {
  if (!status.ok()) raise(status);
}
template <class T> T check(Result<T> result) {
  check(result.status());
  return *std::move(result);
}

// For calls that may wait for the device.
template <class Call> auto without_gil(Call call) {
  nb::gil_scoped_release unlocked;
  return call();
}

// A function of the module aotc_runtime.<module>.
nb::object helper(const char* module, const char* name);

// One whole number, several, or one sequence of them.
int64_t to_integer(nb::handle value);
std::vector<int64_t> to_integers(nb::handle values);
inline int to_dimension(nb::handle value) { return int(std::clamp<int64_t>(to_integer(value), INT32_MIN, INT32_MAX)); }
nb::tuple to_tuple(Dims values);

// For anything that numpy takes as a dtype. The result lives as long as the process.
const DType& to_dtype(nb::handle dtype);
nb::object to_numpy(const DType& dtype);
Format to_format(std::string_view name);
Features to_features(nb::handle names);

// The memory of a contiguous array.
class HostBytes {
 public:
  HostBytes(nb::handle array, bool writable) {
    if (PyObject_GetBuffer(array.ptr(), &buffer_, PyBUF_C_CONTIGUOUS | (writable ? PyBUF_WRITABLE : 0)))
      throw nb::python_error();
  }
  HostBytes(const HostBytes&) = delete;
  ~HostBytes() { PyBuffer_Release(&buffer_); }

  void* data() const { return buffer_.buf; }
  size_t size() const { return size_t(buffer_.len); }

 private:
  Py_buffer buffer_;
};

void bind_dtypes(nb::module_& module);
void bind_tensors(nb::module_& module);
void bind_textures(nb::module_& module);
void bind_devices(nb::module_& module);
void bind_graphs(nb::module_& module);
void bind_launcher(nb::module_& module);

}  // namespace aotc::python
