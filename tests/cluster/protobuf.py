"""As much of Protocol Buffers as the tests' kubelet plugins need."""


def field(number, data):
    """Every field that is needed here is a string or a message."""
    data = data.encode() if isinstance(data, str) else data
    size, length = len(data), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + data


def parts(message):
    while message:
        size, at = 0, 1
        while message[at] & 128:
            size, at = size | (message[at] & 127) << 7 * (at - 1), at + 1
        size |= message[at] << 7 * (at - 1)
        yield message[at + 1 : at + 1 + size]
        message = message[at + 1 + size :]
