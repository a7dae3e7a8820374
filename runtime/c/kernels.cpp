// Launches and params for C.
#include <algorithm>

#include "aotc/c_kernels.hpp"
#include "arguments.hpp"
#include "handles.hpp"

using namespace aotc;
using namespace aotc::c;

struct aotc_param {
  AnyParam value;
  const DType* dtype = nullptr;
};

struct aotc::c::Kernels {
  Module value;
  Span<tables::Kernel> tables;
};

namespace {

struct Bound {
  aotc_param param;
  std::string argument;
};
thread_local std::vector<Bound> bound_params;

Status launch_with(const c::Kernels& kernels, size_t kernel, Span<size_t> variants, Arguments given) {
  const Span<tables::Argument> table = kernels.tables[kernel].variants[variants[0]].arguments;
  auto refuse = [&](Code code, Part argument, Part why) {
    return fail(code, {kernels.tables[kernel].name, ": argument '", argument, "': ", why});
  };
  const void* pointers[tables::kMaxArguments];
  std::copy(given.begin(), given.end(), pointers);

  std::vector<Varying> varying;
  std::vector<std::vector<char>> values;
  for (const Bound& bound : bound_params) {
    const auto* argument = std::find_if(table.begin(), table.end(), [&](const tables::Argument& each) {
      return each.kind == tables::Kind::value && bound.argument == each.name;
    });
    if (argument == table.end())
      return refuse(Code::invalid_argument, bound.argument, "a param is bound to it, but the kernel has no such value");
    if (argument->dtype->id != bound.param.dtype->id || size_t(element_size(*argument)) != bound.param.value.size())
      return refuse(Code::wrong_type, bound.argument, "the param is not of its type");
    bound.param.value.get(values.emplace_back(bound.param.value.size()).data());
    varying.push_back({size_t(argument - table.begin()), &bound.param.value});
    pointers[varying.back().argument] = values.back().data();
  }
  for (size_t i = 0; i < table.size(); ++i) {
    const bool is_needed = table[i].need == tables::Need::required || table[i].need == tables::Need::result;
    if (!pointers[i] && is_needed && table[i].primal < 0)
      return refuse(Code::invalid_argument, table[i].name, "it is NULL");
  }
  const Arguments arguments(pointers, table.size());
  return variants.size() == 1 ? kernels.value.launch(kernel, variants[0], arguments, varying)
                              : kernels.value.launch_any(kernel, variants, arguments, varying);
}

}  // namespace

aotc_code c::load(const aotc_device* device, Span<tables::Kernel> tables, Kernels** kernels) {
  return give(kernels, [&]() -> Result<Kernels> {
    AOTC_ASSIGN(module, Module::load(value_of(device), tables, nullptr));
    return Kernels{module, tables};
  });
}

void c::drop(Kernels* kernels) { delete kernels; }
bool c::supports(const Kernels* kernels, const char* name) {
  return report(value_of(kernels).check_support(name ? name : "")) == AOTC_OK;
}
aotc_code c::prepare(const Kernels* kernels) { return report(value_of(kernels).prepare()); }

aotc_code c::launch(const Kernels* kernels, size_t kernel, Span<size_t> variants, Arguments arguments) {
  const Status status = kernels ? launch_with(*kernels, kernel, variants, arguments) : null("bundle");
  bound_params.clear();
  return report(status);
}

aotc_code aotc_param_create(const aotc_dtype* dtype, const void* value, size_t size, aotc_param** param) {
  return give(param, [&]() -> Result<aotc_param> {
    if (!dtype || !value) return null("dtype or value");
    const DType& type = *dtype_at(dtype);
    if (size == 0 || size > tables::kMaxParameterBytes || size % size_t(type.size))
      return fail(Code::wrong_type, {"a param of ", describe(type), " cannot be ", size, " bytes"});
    return aotc_param{AnyParam(value, size), &type};
  });
}

aotc_code aotc_param_set(const aotc_param* param, const void* value, size_t size) {
  if (!param || !value) return report(null("param or value"));
  if (size != param->value.size())
    return report(fail(Code::wrong_type, {"the param is ", param->value.size(), " bytes, got ", size}));
  param->value.set(value);
  return AOTC_OK;
}

aotc_code aotc_param_bind(const aotc_param* param, const char* argument) {
  if (!param || !argument) return report(null("param or argument's name"));
  auto is_same = [&](const Bound& each) { return each.argument == argument; };
  bound_params.erase(std::remove_if(bound_params.begin(), bound_params.end(), is_same), bound_params.end());
  bound_params.push_back({*param, argument});
  return AOTC_OK;
}

void aotc_param_drop(aotc_param* param) { delete param; }
