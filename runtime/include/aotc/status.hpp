// Errors as values. The runtime never throws, aborts or prints.
#pragma once

#include <string>
#include <utility>

namespace aotc {

// The numbers are stable across releases.
enum class Code : int {
  ok = 0,
  no_device = 1,    // no driver, or no device that suits
  unsupported = 2,  // the device lacks a feature, or a limit is too low
  out_of_memory = 3,
  device_lost = 4,
  driver_error = 5,
  invalid_argument = 6,  // an empty handle, another device's tensor, a bad dimension
  wrong_type = 7,        // element type, rank, format or alignment
  wrong_shape = 8,
  out_of_bounds = 9,  // a view that leaves its storage, or arithmetic that overflows
  overlap = 10,
  no_variant = 11,
  bad_bundle = 12,
  kernel_fault = 13,  // reported by a kernel while it ran, and seen at a wait
  io_error = 14,      // a file could not be written
};

class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Code code, std::string message) : code_(code), message_(std::move(message)) {}

  bool ok() const { return code_ == Code::ok; }
  Code code() const { return code_; }
  const std::string& message() const { return message_; }

 private:
  Code code_ = Code::ok;
  std::string message_;
};

// A value or the reason there is none. A failed result holds an empty handle, which
// every call refuses, so a missed check ends in an error and not in a crash.
template <class T> class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Status failure) : status_(std::move(failure)) {}

  bool ok() const { return status_.ok(); }
  explicit operator bool() const { return ok(); }
  const Status& status() const { return status_; }
  Code code() const { return status_.code(); }
  const std::string& message() const { return status_.message(); }

  T& operator*() & { return value_; }
  const T& operator*() const& { return value_; }
  T operator*() && { return std::move(value_); }
  T* operator->() { return &value_; }
  const T* operator->() const { return &value_; }

 private:
  T value_{};
  Status status_;
};

}  // namespace aotc
