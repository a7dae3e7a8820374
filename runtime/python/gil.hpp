// Giving up the GIL, and calling Python, on threads that may outlive the interpreter.
#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <chrono>
#include <exception>
#include <thread>

namespace aotc::python {

// Before 3.14, Python ends a daemon thread that wants the GIL at shutdown by unwinding its stack, which aborts the
// process at the first C++ frame that forbids it. Such a thread sleeps here for good instead.
template <class Call> auto wanting_gil(Call call) {
  struct Sleeper {
    ~Sleeper() {
      while (!has_returned && std::uncaught_exceptions() == exceptions)
        std::this_thread::sleep_for(std::chrono::hours(1));
    }
    bool has_returned = false;
    int exceptions = std::uncaught_exceptions();
  } sleeper;
  auto result = call();
  sleeper.has_returned = true;
  return result;
}

// An object whose call may run Python code.
struct Callback {
  explicit Callback(nanobind::object callable) : function(std::move(callable)) {}

  template <class... Given> nanobind::object operator()(Given&&... given) const {
    return wanting_gil([&] { return function(std::forward<Given>(given)...); });
  }

  nanobind::object function;
};

inline std::atomic<int> threads_without_gil{0};

// For calls that may wait for the device.
template <class Call> auto without_gil(Call call) {
  struct Released {
    Released() {
      ++threads_without_gil;
      state = PyEval_SaveThread();
    }
    ~Released() noexcept(false) {
      --threads_without_gil;
      wanting_gil([this] { return PyEval_RestoreThread(state), true; });
    }
    PyThreadState* state;
  } released;
  return call();
}

}  // namespace aotc::python
