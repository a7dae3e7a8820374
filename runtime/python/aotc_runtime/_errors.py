from enum import IntEnum


class Code(IntEnum):
    """The runtime's aotc::Code."""

    no_device = 1
    unsupported = 2
    out_of_memory = 3
    device_lost = 4
    driver_error = 5
    invalid_argument = 6
    wrong_type = 7
    wrong_shape = 8
    out_of_bounds = 9
    overlap = 10
    no_variant = 11
    bad_bundle = 12
    kernel_fault = 13
    io_error = 14


class Error(Exception):
    """A misuse or a device fault. `code` is stable across releases; the message is for people."""

    def __init__(self, message: str, code: int = Code.invalid_argument) -> None:
        super().__init__(message)
        self.code = Code(code)
