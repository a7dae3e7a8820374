// numpy dtypes as the runtime's DType, and back.
#include <deque>
#include <unordered_map>

#include "binding.hpp"

namespace aotc::python {
namespace {

struct OwnedStruct {
  std::string name;
  std::deque<std::string> field_names;
  std::deque<std::vector<int64_t>> field_dims;
  std::vector<Field> fields;
  DType dtype;
};

// Never destroyed: tensors point into it for as long as they live.
struct Registry {
  nb::dict by_numpy;  // to the address of a DType
  std::unordered_map<uint64_t, nb::object> by_id;
  std::deque<OwnedStruct> structs;
};

Registry& registry() {
  static Registry* const instance = new Registry;
  return *instance;
}

const DType& create(nb::handle dtype, const std::string& name) {
  if (dtype.attr("names").is_none()) {
    const auto scalar = nb::cast<std::string>(dtype.attr("name"));
    for (const DType* each : dtypes::scalars)
      if (scalar == each->name && nb::cast<bool>(dtype.attr("isnative"))) return *each;
    raise(Code::wrong_type, std::string("a tensor cannot hold ") + nb::str(dtype).c_str() +
                                "; use bool, integers, floats of 16 to 64 bits, or structs of those");
  }
  OwnedStruct& owned = registry().structs.emplace_back();
  owned.name = name;
  for (nb::handle field_name : dtype.attr("names")) {
    const nb::object entry = dtype.attr("fields")[field_name], type = entry[0];
    owned.fields.push_back({owned.field_names.emplace_back(nb::cast<std::string>(field_name)).c_str(),
                            &to_dtype(nb::object(type.attr("base"))),
                            owned.field_dims.emplace_back(to_integers(nb::object(type.attr("shape")))),
                            nb::cast<int64_t>(entry[1])});
  }
  const auto size = nb::cast<int64_t>(dtype.attr("itemsize"));
  if (size == 0) raise(Code::wrong_type, "a tensor cannot hold an empty struct");
  owned.dtype = struct_dtype(name.empty() ? nullptr : owned.name.c_str(), size, owned.fields);
  return owned.dtype;
}

const DType& remember(nb::handle dtype, const std::string& name) {
  const DType& created = create(dtype, name);
  registry().by_numpy[dtype] = uintptr_t(&created);
  registry().by_id[created.id] = nb::borrow(dtype);
  return created;
}

}  // namespace

const DType& to_dtype(nb::handle given) {
  static const nb::handle numpy_dtype = nb::object(nb::module_::import_("numpy").attr("dtype")).release();
  PyObject* converted = given.is_none() ? nullptr : PyObject_CallOneArg(numpy_dtype.ptr(), given.ptr());
  if (!converted) {
    PyErr_Clear();
    raise(Code::wrong_type, std::string("expected a numpy dtype, got ") + nb::repr(given).c_str());
  }
  const nb::object dtype = nb::steal(converted);
  if (PyObject* known = PyDict_GetItem(registry().by_numpy.ptr(), dtype.ptr()))
    return *static_cast<const DType*>(PyLong_AsVoidPtr(known));
  return remember(dtype, "");
}

nb::object to_numpy(const DType& dtype) {
  if (!registry().by_id.count(dtype.id)) to_dtype(nb::str(dtype.name));
  return registry().by_id.at(dtype.id);
}

Format to_format(std::string_view name) { return check(format_named(name)); }

Features to_features(nb::handle names) {
  Features features = 0;
  for (nb::handle given : names) {
    const std::string name = nb::str(given).c_str();
    const auto* found = std::find(std::begin(feature::names), std::end(feature::names), name);
    if (found == std::end(feature::names))
      raise(Code::invalid_argument, "'" + name + "' is not a feature that aotc knows");
    features |= 1u << (found - feature::names);
  }
  return features;
}

void bind_dtypes(nb::module_& module) {
  module.def("name_struct", [](nb::handle dtype, const std::string& name) { remember(dtype, name); });
  module.def("describe_format", [](std::string_view name) {
    return std::pair(to_numpy(channel_dtype(to_format(name))), channel_count(to_format(name)));
  });
}

}  // namespace aotc::python
