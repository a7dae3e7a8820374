// Launches one kernel from Python arguments. Device tensors and plain numbers stay in C++;
// anything else goes through aotc_runtime._values and aotc_runtime._host_arrays.
#include <cstring>

#include "plain_values.hpp"
#include "tables.hpp"

namespace aotc::python {
namespace {

using tables::Kind;

constexpr const char* kWhatHasGradients =
    "only floats that are not no_diff or stored as integers, structs that are IDifferentiable, and DiffTensors have "
    "one";

// A vector or a struct may itself be given as a tuple of two, so for those the second must be a tensor or an array.
bool is_pair(const tables::Argument& primal, PyObject* object) {
  if (!PyTuple_CheckExact(object) || PyTuple_GET_SIZE(object) != 2) return false;
  if (primal.kind != Kind::value && primal.ranks != tables::Ranks::mapped) return true;
  const nb::handle second = PyTuple_GET_ITEM(object, 1);
  const bool is_struct = primal.dtype->scalar == Scalar::none;
  if ((primal.inner.empty() && !is_struct) || second.is_none() || nb::isinstance<View>(second)) return true;
  if (!nb::hasattr(second, "__dlpack__")) return false;
  return is_struct ? !nb::getattr(second.attr("dtype"), "names", nb::none()).is_none()
                   : nb::cast<size_t>(second.attr("ndim")) >= primal.inner.size();
}

class Launcher {
 public:
  Launcher(nb::object device, nb::object name, nb::object variants, nb::handle read_code, nb::object with_torch)
      : device_(device),
        name_(name),
        records_(variants),
        with_torch_(with_torch),
        table_(std::make_shared<KernelTable>(name, variants, target_of(nb::cast<const Device&>(device)), read_code)) {
    module_ = check(Module::load(nb::cast<const Device&>(device), {&table_->kernel, 1}, table_));
    for (nb::handle record : variants) {
      Choice& choice = choices_.emplace_back();
      for (nb::handle value : record.attr("keywords").attr("values")()) choice.keywords.push_back(nb::borrow(value));
      for (nb::handle argument : record.attr("arguments")) {
        const auto route = nb::cast<nb::tuple>(argument.attr("route"));
        const auto part = nb::cast<std::string>(argument.attr("part"));
        choice.routes.push_back({route.size() ? nb::cast<size_t>(route[0]) : 0,
                                 route.size() > 1 ? nb::object(route) : nb::object(),
                                 part == "primal"     ? Part::primal
                                 : part == "gradient" ? Part::gradient
                                 : part == "constant" ? Part::constant
                                                      : Part::whole});
      }
    }
  }
  Launcher(const Launcher&) = delete;

  const Module& module() const { return module_; }
  const char* name() const { return table_->kernel.name; }

  // The kernel's parameters in order, then its keywords.
  nb::object call(nb::args given) const {
    Call call;
    size_t candidates = 0, last = 0;
    for (size_t v = 0; v < choices_.size(); ++v) {
      if (!has_keywords(choices_[v], given)) continue;
      ++candidates;
      last = v;
    }
    for (size_t v = 0; candidates && v <= last; ++v) {
      if (!has_keywords(choices_[v], given) || !gather(v, given, call, v == last)) continue;
      if (call.has_torch) return with_torch_(*given);
      // With one candidate, the launch itself gives the most exact message.
      if (candidates == 1 || accepts(table_->kernel.variants[v], call.arguments(table_->kernel.variants[v])))
        return launch(v, call);
    }
    std::string asked = nb::cast<std::string>(helper("_values", "describe_keywords")(records_, given));
    if (candidates)
      asked += (asked.empty() ? "" : " with ") +
               describe(table_->kernel.variants[last], call.arguments(table_->kernel.variants[last]));
    raise(no_variant(table_->kernel, asked));
  }

 private:
  // Which half of a (primal, gradient) pair an argument is. A constant takes no pair.
  enum class Part { whole, primal, gradient, constant };
  struct Route {
    size_t position;
    nb::object steps;  // null for a parameter that is itself the argument
    Part part;
  };
  struct Choice {
    std::vector<nb::object> keywords;
    std::vector<Route> routes;
  };
  struct Call {
    PyObject* objects[tables::kMaxArguments];
    const void* pointers[tables::kMaxArguments];
    std::vector<nb::object> kept;
    bool has_torch = false;
    nb::object host_arrays;  // set when some tensors stand in for arrays on the host

    Arguments arguments(const tables::Variant& variant) const { return {pointers, variant.arguments.size()}; }
  };

  static bool has_keywords(const Choice& choice, const nb::args& given) {
    size_t position = given.size() - choice.keywords.size();
    for (const nb::object& built : choice.keywords) {
      const nb::handle asked = given[position++];
      if (!asked.is_none() && !asked.equal(built)) return false;
    }
    return true;
  }

  template <class T> static const void* pointer_to(PyObject* object) {
    static const nb::handle type = nb::type<T>();
    return Py_TYPE(object) == reinterpret_cast<PyTypeObject*>(type.ptr()) && nb::inst_ready(object)
               ? nb::inst_ptr<T>(object)
               : nullptr;
  }

  // Finds each argument's object. A struct of another shape may suit a later variant, so only the last complains.
  bool gather(size_t index, const nb::args& given, Call& call, bool is_last) const {
    const tables::Variant& variant = table_->kernel.variants[index];
    bool has_strangers = false;
    for (size_t i = 0; i < variant.arguments.size(); ++i) {
      const Route& route = choices_[index].routes[i];
      const tables::Argument& argument = variant.arguments[i];
      PyObject* object = argument.need == tables::Need::faults ? Py_None : given[route.position].ptr();
      if (route.steps && !(object = follow(object, route.steps, call))) {
        if (!is_last) return false;
        helper("_values", "refuse_route")(name_, variant.arguments[i].name, given[route.position], route.steps);
      }
      if (route.part != Part::whole) {
        const bool is_paired = is_pair(variant.arguments[argument.primal < 0 ? i : size_t(argument.primal)], object);
        if (is_paired && route.part == Part::constant && PyTuple_GET_ITEM(object, 1) != Py_None)
          raise(Code::invalid_argument, std::string(name()) + ": argument '" + argument.name +
                                            "': no gradient can flow here; " + kWhatHasGradients);
        object = is_paired                      ? PyTuple_GET_ITEM(object, route.part == Part::gradient)
                 : route.part == Part::gradient ? Py_None
                                                : object;
      }
      call.objects[i] = object;
      call.pointers[i] = nullptr;
      if (object == Py_None && (argument.need != tables::Need::required || argument.primal >= 0)) continue;
      switch (argument.kind) {
        case Kind::value: continue;
        case Kind::buffer:
        case Kind::tensor: call.pointers[i] = pointer_to<View>(object); break;
        case Kind::texture: call.pointers[i] = pointer_to<AnyTexture>(object); break;
        case Kind::texture_tensor: call.pointers[i] = pointer_to<TextureView>(object);
      }
      has_strangers |= !call.pointers[i];
    }
    if (has_strangers) upload_host_arrays(index, call);
    return true;
  }

  static PyObject* follow(PyObject* object, nb::handle steps, Call& call) {
    for (Py_ssize_t i = 1; object && i < PyTuple_GET_SIZE(steps.ptr()); ++i) {
      PyObject* step = PyTuple_GET_ITEM(steps.ptr(), i);
      if (PyUnicode_Check(step))
        object = PyObject_GetAttr(object, step);
      else if ((PyList_Check(object) || PyTuple_Check(object)) &&
               PyObject_Length(object) == PyLong_AsSsize_t(PyTuple_GET_ITEM(step, 1)))
        object = PyObject_GetItem(object, PyTuple_GET_ITEM(step, 0));
      else
        object = nullptr;
      call.kept.push_back(nb::steal(object));
    }
    PyErr_Clear();
    return object;
  }

  void upload_host_arrays(size_t index, Call& call) const {
    const tables::Variant& variant = table_->kernel.variants[index];
    nb::list objects;
    for (size_t i = 0; i < variant.arguments.size(); ++i) objects.append(nb::handle(call.objects[i]));
    if ((call.has_torch = nb::cast<bool>(helper("_host_arrays", "has_torch")(objects)))) return;
    if (call.host_arrays) call.kept.push_back(call.host_arrays);
    call.host_arrays = helper("_host_arrays", "HostArrays")(device_, name_, records_[index].attr("arguments"), objects);
    for (auto [position, tensor] : nb::cast<nb::dict>(call.host_arrays.attr("tensors")))
      call.pointers[nb::cast<size_t>(position)] = nb::inst_ptr<View>(tensor);
  }

  // Gives the results, if the kernel has any.
  nb::object launch(size_t index, Call& call) const {
    const tables::Variant& variant = table_->kernel.variants[index];
    char values[tables::kMaxParameterBytes];
    char* end = values;
    std::vector<Varying> varying;
    for (size_t i = 0; i < variant.arguments.size(); ++i) {
      const tables::Argument& argument = variant.arguments[i];
      if (argument.kind != Kind::value) continue;
      char* const start = end;
      call.pointers[i] = start;
      if (put_plain(call.objects[i], argument.dtype->scalar, argument.inner, end)) continue;
      const std::string what = std::string(name()) + ": argument '" + argument.name + "'";
      if (const nb::handle given = call.objects[i]; nb::isinstance(given, helper("_graphs", "Param"))) {
        call.kept.push_back(given.attr("_cell")(to_numpy(*argument.dtype), to_tuple(argument.inner), what));
        const AnyParam* param = varying.emplace_back(Varying{i, &nb::inst_ptr<Cell>(call.kept.back())->param}).param;
        param->get(start);
        end = start + param->size();
        continue;
      }
      const HostBytes bytes(helper("_values", "convert")(nb::handle(call.objects[i]), to_numpy(*argument.dtype),
                                                         to_tuple(argument.inner), what),
                            false);
      std::memcpy(start, bytes.data(), bytes.size());
      end = start + bytes.size();
    }
    nb::object results[2];
    size_t result_count = 0;
    for (size_t i = 0; i < variant.arguments.size(); ++i) {
      if (variant.arguments[i].need != tables::Need::result) continue;
      nb::object& result = results[result_count++];
      result = call.pointers[i] ? nb::borrow(call.objects[i])
                                : nb::cast(check(module_.allocate_result(0, index, call.arguments(variant), i)));
      if (!call.pointers[i]) call.pointers[i] = nb::inst_ptr<View>(result);
    }
    check(module_.launch(0, index, call.arguments(variant), varying));
    if (call.host_arrays) call.host_arrays.attr("write_back")();
    return result_count == 2 ? nb::object(nb::make_tuple(results[0], results[1]))
           : result_count    ? results[0]
                             : nb::none();
  }

  nb::object device_, name_, records_, with_torch_;
  std::shared_ptr<KernelTable> table_;  // a graph may outlive this
  Module module_;
  std::vector<Choice> choices_;  // by variant
};

}  // namespace

void bind_launcher(nb::module_& module) {
  nb::class_<Launcher>(module, "Launcher")
      .def(nb::init<nb::object, nb::object, nb::object, nb::handle, nb::object>())
      .def("__call__", &Launcher::call)
      .def("refusal",
           [](const Launcher& launcher) { return launcher.module().check_support(launcher.name()).message(); })
      .def("prepare",
           [](const Launcher& launcher) { check(without_gil([&] { return launcher.module().compile(); })); });
}

}  // namespace aotc::python
