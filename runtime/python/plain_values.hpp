// Python numbers that are plainly right for their type. Anything else goes through aotc_runtime._values.
#pragma once

#include <cmath>
#include <cstring>

#include "binding.hpp"

namespace aotc::python {

// A Param's value as one type.
struct Cell {
  AnyParam param;
  Scalar scalar;  // none unless it is one number
};

template <class T> bool put(char*& out, T value) {
  std::memcpy(out, &value, sizeof value);
  out += sizeof value;
  return true;
}

// Writes Python floats and ints that are plainly right, also in lists and tuples. False for all else.
inline bool put_plain(PyObject* value, Scalar scalar, Dims dims, char*& out) {
  if (!dims.empty()) {
    if (!(PyTuple_CheckExact(value) || PyList_CheckExact(value)) || PySequence_Fast_GET_SIZE(value) != dims[0])
      return false;
    for (int64_t i = 0; i < dims[0]; ++i)
      if (!put_plain(PySequence_Fast_GET_ITEM(value, i), scalar, {dims.begin() + 1, dims.size() - 1}, out))
        return false;
    return true;
  }
  if (PyFloat_Check(value)) {
    const double number = PyFloat_AS_DOUBLE(value);
    return scalar == Scalar::float32 && std::fabs(number) < 3e38 && put(out, float(number));
  }
  if (PyBool_Check(value)) return scalar == Scalar::bool_ && put(out, value == Py_True);
  if (!PyLong_CheckExact(value)) return false;
  int overflow = 0;
  const long long number = PyLong_AsLongLongAndOverflow(value, &overflow);
  if (overflow) return false;
  if (scalar == Scalar::int32) return number == int32_t(number) && put(out, int32_t(number));
  if (scalar == Scalar::uint32) return number == uint32_t(number) && put(out, uint32_t(number));
  return scalar == Scalar::float32 && put(out, float(number));
}

}  // namespace aotc::python
