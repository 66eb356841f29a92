"""Variable-length integers: seven bits a byte, lowest first, with the top bit set if more follow.

Signed ones are zigzagged (0, -1, 1, -2 become 0, 1, 2, 3), so small negatives stay short.
Readers return the value and the position after it. They raise IndexError at the end of the data,
and ValueError for a number too wide.
"""

from kafkalite.protocol.parts import Buffer


def read_unsigned(data: Buffer, position: int, bits: int = 32) -> tuple[int, int]:
    value = shift = 0
    while shift < bits:
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            if value >> bits:
                break
            return value, position
        shift += 7
    raise ValueError(f"a varint is wider than {bits} bits")


def read_signed(data: Buffer, position: int, bits: int = 32) -> tuple[int, int]:
    value = data[position]
    if value < 0x80:
        position += 1
    else:
        value, position = read_unsigned(data, position, bits)
    return (value >> 1) ^ -(value & 1), position


def encode_unsigned(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def encode_signed(value: int) -> bytes:
    return encode_unsigned(value << 1 if value >= 0 else ~(value << 1))
